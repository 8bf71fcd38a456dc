rpcrdma_test(allocation_test SOURCES allocation_test.cpp counted_heap.cpp LINK test_endpoints)

# It measures resident memory, which sanitizers multiply.
if(NOT RPCRDMA_SANITIZERS)
    rpcrdma_test(scale_test SOURCES scale_test.cpp LINK test_endpoints)
    target_compile_definitions(scale_test PRIVATE RPCPING="$<TARGET_FILE:rpcping>")
    add_dependencies(scale_test rpcping)
endif()
