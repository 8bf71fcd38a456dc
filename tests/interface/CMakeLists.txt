# What each release promises. Its files are frozen: a later release adds its own, and changes none of these.
# They see only what applications see, which is the public headers and the shared library.
set_directory_properties(PROPERTIES INCLUDE_DIRECTORIES "")
set(CMAKE_UNITY_BUILD OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(release_1_cpp release_1.cpp release_1_nfs3.cpp release_1_xdr.cpp)
add_executable(release_1_c release_1.c)
add_executable(release_2_cpp release_2.cpp)
add_executable(release_2_embedding_cpp release_2_embedding.cpp)
add_executable(release_2_c release_2.c)
add_executable(release_2_embedding_c release_2_embedding.c)
add_executable(release_2_fabric_cpp release_2_fabric.cpp)
add_executable(release_2_kerberos_cpp release_2_kerberos.cpp)
add_executable(release_2_fabric_c release_2_fabric.c)
foreach(program release_1_cpp release_1_c release_2_cpp release_2_c release_2_embedding_cpp release_2_embedding_c
        release_2_fabric_cpp release_2_fabric_c release_2_kerberos_cpp)
    target_link_libraries(${program} PRIVATE rpcrdma::shared Boost::headers PkgConfig::rpcrdma_tirpc Threads::Threads)
    add_test(NAME ${program} COMMAND ${program})
endforeach()
add_executable(release_2_kerberos_c release_2_kerberos.c)
target_link_libraries(release_2_kerberos_c PRIVATE rpcrdma::shared)
if(RPCRDMA_KERBEROS)
    add_test(NAME release_2_kerberos_c COMMAND ${with_kdc} $<TARGET_FILE:release_2_kerberos_c>)
    set_tests_properties(release_2_kerberos_c PROPERTIES SKIP_RETURN_CODE 77)
endif()
add_test(NAME release_1_programs COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/release_1_programs $<TARGET_FILE_DIR:rpcping>)
add_test(NAME release_2_programs
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/release_2_programs $<TARGET_FILE_DIR:rpcping> ${PROJECT_VERSION})

if(NOT RPCRDMA_SANITIZERS)
    add_test(NAME symbols
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/symbols_test $<TARGET_FILE:rpcrdma_shared> $<TARGET_FILE:release_1_c>
            $<TARGET_FILE:release_2_c> $<TARGET_FILE:release_2_embedding_c> $<TARGET_FILE:release_2_fabric_c>
            $<TARGET_FILE:release_2_kerberos_c>)
endif()
