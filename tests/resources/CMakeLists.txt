rpcrdma_test(allocation_test THREADS SOURCES allocation_test.cpp counted_heap.cpp LINK test_endpoints)
target_link_options(allocation_test PRIVATE LINKER:--wrap=mmap,--wrap=munmap)
if(RPCRDMA_SANITIZERS STREQUAL thread)
    # The C++ part of clang's runtime has an operator new of its own, and only its driver for C leaves that out.
    target_link_options(allocation_test PRIVATE $<$<CXX_COMPILER_ID:Clang>:--driver-mode=gcc>)
    target_link_libraries(allocation_test PRIVATE stdc++ m)
endif()

# It measures resident memory, which sanitizers multiply.
if(NOT RPCRDMA_SANITIZERS)
    rpcrdma_test(scale_test SOURCES scale_test.cpp LINK test_endpoints)
    target_compile_definitions(scale_test PRIVATE RPCPING="$<TARGET_FILE:rpcping>")
    add_dependencies(scale_test rpcping)
endif()
