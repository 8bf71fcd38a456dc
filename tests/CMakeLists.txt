# Tests spend their time being compiled, not run.
add_compile_options(-O0)
include_directories(${PROJECT_SOURCE_DIR})

add_library(test_main STATIC support/data.cpp support/main.cpp)
target_link_libraries(test_main PUBLIC Catch2::Catch2 rpcrdma_inside)
set_source_files_properties(support/data.cpp PROPERTIES COMPILE_OPTIONS -O2)  # It fills gigabytes.

add_library(test_endpoints STATIC support/endpoints.cpp support/world.cpp)
target_link_libraries(test_endpoints PUBLIC test_main rpcrdma_sim rpcping_parts)

# A Catch2 program, which CTest runs whole. With THREADS it also runs under ThreadSanitizer.
add_custom_target(threaded_tests)
function(rpcrdma_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "THREADS" "" "SOURCES;LINK")
    add_executable(${name} ${test_SOURCES})
    target_link_libraries(${name} PRIVATE test_main ${test_LINK})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    add_test(NAME ${name} COMMAND ${name})
    if(test_THREADS)
        add_dependencies(threaded_tests ${name})
        set_tests_properties(${name} PROPERTIES LABELS threads)
    endif()
endfunction()

add_subdirectory(sim)
add_subdirectory(xdr)
add_subdirectory(rpcrdma)
add_subdirectory(transport)
add_subdirectory(client)
add_subdirectory(server)
add_subdirectory(c)
add_subdirectory(interface)
add_subdirectory(resources)
add_subdirectory(fuzz)
add_subdirectory(soak)
add_subdirectory(tools)
add_subdirectory(package)
add_subdirectory(lab)
