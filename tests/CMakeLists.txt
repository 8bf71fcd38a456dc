# Tests spend their time being compiled, not run.
add_compile_options(-O0)
include_directories(${PROJECT_SOURCE_DIR})

add_library(test_main STATIC support/data.cpp support/main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2 rpcrdma_xdr)
set_source_files_properties(support/data.cpp PROPERTIES COMPILE_OPTIONS -O2)  # It fills gigabytes.

# A Catch2 program. CTest runs it whole, unless it needs what only the lab has.
function(rpcrdma_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "LAB_ONLY" "" "SOURCES;LINK")
    add_executable(${name} ${test_SOURCES})
    target_link_libraries(${name} PRIVATE test_main ${test_LINK})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    if(NOT test_LAB_ONLY)
        add_test(NAME ${name} COMMAND ${name})
    endif()
endfunction()

add_subdirectory(sim)
add_subdirectory(xdr)
add_subdirectory(rpcrdma)
add_subdirectory(transport)
add_subdirectory(tools)
