add_compile_options(-O0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE rpcrdma::rpcrdma)
add_executable(file_example file.cpp)
target_link_libraries(file_example PRIVATE rpcrdma::rpcrdma)
add_executable(hello_c hello.c)
target_link_libraries(hello_c PRIVATE rpcrdma::c)
add_executable(pool_server pool_server.c)
target_link_libraries(pool_server PRIVATE rpcrdma::c Threads::Threads)
rpcgen_library(zeros rpcgen/zeros.x)
foreach(side client server)
    add_executable(zeros_${side} rpcgen/${side}.c)
    target_link_libraries(zeros_${side} PRIVATE zeros)
endforeach()

add_test(NAME example_cpp COMMAND hello)
add_test(NAME example_file COMMAND file_example)
add_test(NAME example_c COMMAND hello_c)
add_test(NAME example_rpcgen
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rpcgen/run $<TARGET_FILE:zeros_server> $<TARGET_FILE:zeros_client>)
set_tests_properties(example_cpp example_file example_c example_rpcgen
    PROPERTIES PASS_REGULAR_EXPRESSION "^read 1048576 bytes( over iwarp)?\n$")
