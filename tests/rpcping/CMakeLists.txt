rpcrdma_test(rpcping_parts_test SOURCES doctor_test.cpp rpcping_parts_test.cpp LINK rpcping_parts)
add_test(NAME rpcping_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rpcping_test $<TARGET_FILE:rpcping>)
add_test(NAME rpcping_demo COMMAND ${PROJECT_SOURCE_DIR}/tools/rpcping/demo $<TARGET_FILE:rpcping> 0.05)
