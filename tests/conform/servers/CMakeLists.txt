rpcrdma_test(conform_test SOURCES conform_test.cpp flawed_device.cpp LINK conform_parts test_endpoints)
add_test(NAME conform_program_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conform_program_test $<TARGET_FILE_DIR:rpcping>)
