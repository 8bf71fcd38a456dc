add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE rpcrdma::rpcrdma)
set_target_properties(hello PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(hello PRIVATE -O0)
add_test(NAME example_hello COMMAND hello)
set_tests_properties(example_hello PROPERTIES PASS_REGULAR_EXPRESSION "^read 1048576 bytes over iwarp\n$")
add_test(NAME example_in_readme WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c "sed -n '/^```cpp$/,/^```$/p' README.md | sed '1d;$d' | diff - docs/examples/hello.cpp")
