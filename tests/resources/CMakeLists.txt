rpcrdma_test(allocation_test THREADS SOURCES allocation_test.cpp counted_heap.cpp LINK test_endpoints)
target_link_options(allocation_test PRIVATE LINKER:--wrap=mmap,--wrap=munmap)
if(RPCRDMA_SANITIZERS STREQUAL thread)
    # That part of clang's runtime has an operator new of its own.
    target_link_options(allocation_test PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-link-c++-runtime>)
endif()

# It measures resident memory, which sanitizers multiply.
if(NOT RPCRDMA_SANITIZERS)
    rpcrdma_test(scale_test SOURCES scale_test.cpp LINK test_endpoints)
    target_compile_definitions(scale_test PRIVATE RPCPING="$<TARGET_FILE:rpcping>")
    add_dependencies(scale_test rpcping)
endif()
