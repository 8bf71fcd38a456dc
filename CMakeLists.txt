cmake_minimum_required(VERSION 3.24)
project(rpcrdma VERSION 1.1.0 DESCRIPTION "ONC RPC over RDMA in user space" LANGUAGES C CXX)

option(RPCRDMA_VERBS "Build the provider for RDMA devices, which needs rdma-core" ON)
option(RPCRDMA_KERBEROS "Build RPCSEC_GSS, on MIT Kerberos" ON)
option(RPCRDMA_BUILD_TOOLS "Build the programs" ${PROJECT_IS_TOP_LEVEL})
option(RPCRDMA_BUILD_TESTS "Build the tests and examples, if Catch2 is installed" ${PROJECT_IS_TOP_LEVEL})
option(RPCRDMA_INSTALL "Make rules to install and to package" ${PROJECT_IS_TOP_LEVEL})
option(RPCRDMA_UNITY "Compile each target's files as one unit, in less than half the time" ON)
set(RPCRDMA_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_UNITY_BUILD ${RPCRDMA_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
if(RPCRDMA_UNITY)
    # A unit includes its files by their full paths.
    add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
    # g++ takes those files for headers. It also inlines less in a large unit, which would cost a call 4%.
    add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage;--param=inline-unit-growth=150>")
endif()
if(RPCRDMA_SANITIZERS)
    add_compile_options(-fsanitize=${RPCRDMA_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${RPCRDMA_SANITIZERS})
    if(RPCRDMA_SANITIZERS MATCHES undefined)
        # libtirpc's interface calls every XDR routine through one type. The check of virtual calls opens a pipe, and so
        # reports an error in each test that runs out of descriptors.
        add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function> -fno-sanitize=vptr)
    endif()
    # A program in C loads our shared library, whose checks need the C++ part of clang's runtime.
    add_link_options($<$<LINK_LANG_AND_ID:C,Clang>:--driver-mode=g++>)
    if(RPCRDMA_SANITIZERS STREQUAL thread)
        # ThreadSanitizer cannot see fences, and would take the one in Asio 1.81's reference counts for a race.
        # With this, Asio uses Boost's counter, which has none.
        add_compile_definitions(BOOST_ASIO_DISABLE_STD_ATOMIC)
        add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-tsan>)  # Later versions keep their fences.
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
pkg_check_modules(rpcrdma_tirpc REQUIRED IMPORTED_TARGET GLOBAL libtirpc)
pkg_check_modules(rpcrdma_isal REQUIRED IMPORTED_TARGET libisal)
set(rpcrdma_needs PkgConfig::rpcrdma_tirpc PkgConfig::rpcrdma_isal)
if(RPCRDMA_VERBS)
    pkg_check_modules(rpcrdma_verbs IMPORTED_TARGET libibverbs librdmacm)
    if(NOT rpcrdma_verbs_FOUND)
        message(FATAL_ERROR "Install rdma-core's headers, or leave verbs out with -DRPCRDMA_VERBS=OFF")
    endif()
    list(APPEND rpcrdma_needs PkgConfig::rpcrdma_verbs)
endif()
if(RPCRDMA_KERBEROS)
    pkg_check_modules(rpcrdma_gssapi IMPORTED_TARGET krb5-gssapi)
    if(NOT rpcrdma_gssapi_FOUND)
        message(FATAL_ERROR "Install MIT Kerberos's headers, or leave it out with -DRPCRDMA_KERBEROS=OFF")
    endif()
    list(APPEND rpcrdma_needs PkgConfig::rpcrdma_gssapi)
endif()

# One layer of the library. It sees the public headers of those below it, and the source root with the private ones.
function(rpcrdma_layer name)
    cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;ON")
    add_library(${name} OBJECT ${layer_SOURCES})
    target_include_directories(${name} PUBLIC include PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC ${layer_ON} PRIVATE Boost::headers fmt::fmt ${rpcrdma_needs})
    set_target_properties(${name} PROPERTIES
        POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    # Paired loads of members that were just stored one by one stall the processor, which costs a small call a fifth.
    target_compile_options(${name} PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize)
endfunction()

add_subdirectory(xdr)
add_subdirectory(rpcrdma)
add_subdirectory(transport)
add_subdirectory(client)
add_subdirectory(server)
include(packaging/libraries.cmake)

# The tests call the ping program.
if(RPCRDMA_BUILD_TOOLS OR RPCRDMA_BUILD_TESTS)
    add_subdirectory(tools)
endif()

if(RPCRDMA_BUILD_TESTS)
    find_package(Catch2 QUIET)
    if(Catch2_FOUND)
        enable_testing()
        include(docs/examples/rpcgen/rpcgen.cmake)
        add_subdirectory(tests)
        add_subdirectory(docs/examples)
    else()
        message(STATUS "Catch2 is not installed, so there are no tests")
    endif()
endif()

if(RPCRDMA_INSTALL)
    include(packaging/install.cmake)
endif()
