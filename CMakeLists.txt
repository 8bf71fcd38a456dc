cmake_minimum_required(VERSION 3.24)
project(rpcrdma VERSION 0.1.0 DESCRIPTION "ONC RPC over RDMA in user space" LANGUAGES CXX)

option(RPCRDMA_BUILD_TOOLS "Build the programs" ${PROJECT_IS_TOP_LEVEL})
option(RPCRDMA_BUILD_TESTS "Build the tests and examples, if Catch2 is installed" ${PROJECT_IS_TOP_LEVEL})
set(RPCRDMA_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(RPCRDMA_SANITIZERS)
    add_compile_options(-fsanitize=${RPCRDMA_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${RPCRDMA_SANITIZERS})
    if(RPCRDMA_SANITIZERS STREQUAL thread AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
        add_compile_options(-Wno-tsan)  # Asio has fences, which it cannot see.
    endif()
endif()

find_program(RPCRDMA_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND RPCRDMA_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${RPCRDMA_CCACHE})
endif()

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# One layer of the library. Its users see its include/ folder; only the library and its tests see the source root,
# and with it the private headers.
function(rpcrdma_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;PUBLIC;PRIVATE")
    add_library(${name} STATIC ${layer_SOURCES})
    target_compile_features(${name} PUBLIC cxx_std_20)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/include)
        target_include_directories(${name} PUBLIC include)
    endif()
    target_link_libraries(${name} PUBLIC ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
    set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    # Paired loads of members that were just stored one by one stall the processor, which costs a small call a fifth.
    target_compile_options(${name} PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize)
endfunction()

add_subdirectory(xdr)
add_subdirectory(rpcrdma)
add_subdirectory(transport)
add_subdirectory(client)
add_subdirectory(server)

# What applications link.
add_library(rpcrdma INTERFACE)
target_link_libraries(rpcrdma INTERFACE rpcrdma_client rpcrdma_server)
add_library(rpcrdma::rpcrdma ALIAS rpcrdma)

# The tests call the ping program.
if(RPCRDMA_BUILD_TOOLS OR RPCRDMA_BUILD_TESTS)
    add_subdirectory(tools)
endif()

if(RPCRDMA_BUILD_TESTS)
    find_package(Catch2 QUIET)
    if(Catch2_FOUND)
        enable_testing()
        add_subdirectory(tests)
        add_subdirectory(docs/examples)
    else()
        message(STATUS "Catch2 is not installed, so there are no tests")
    endif()
endif()
