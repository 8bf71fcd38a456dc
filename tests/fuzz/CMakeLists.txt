add_library(fuzz_targets STATIC gss.cpp targets.cpp whole_server.cpp)
target_link_libraries(fuzz_targets PUBLIC gateway_parts rpcping_parts)

# With libFuzzer it searches, and otherwise it replays the corpus.
if(RPCRDMA_SANITIZERS MATCHES fuzzer)
    add_executable(fuzz fuzz.cpp)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz PRIVATE fuzz_targets)
else()
    add_library(fuzz_entry OBJECT fuzz.cpp)
    target_link_libraries(fuzz_entry PRIVATE fuzz_targets)
    rpcrdma_test(corpus_test SOURCES corpus_test.cpp LINK fuzz_targets)
    target_compile_definitions(corpus_test PRIVATE CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/corpus.txt")
endif()
