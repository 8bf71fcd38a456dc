rpcrdma_test(nfsd_test THREADS LINK nfsd_parts test_endpoints SOURCES
    nfsd_access_test.cpp nfsd_acls_test.cpp nfsd_disk.cpp nfsd_durability_test.cpp nfsd_files_test.cpp
    nfsd_handles_test.cpp nfsd_loop_test.cpp nfsd_mounts_test.cpp nfsd_sharing_test.cpp)
foreach(kind mounts ext4)
    add_test(NAME nfsd_${kind}_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/nfsd_mounts_test ${kind} $<TARGET_FILE:nfsd_test>)
    set_tests_properties(nfsd_${kind}_test PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

add_library(scripted_peer STATIC scripted_peer.cpp)
target_link_libraries(scripted_peer PUBLIC rpcrdma_inside)

rpcrdma_test(gateway_test THREADS
    SOURCES gateway_binding_test.cpp gateway_cache_test.cpp gateway_sharing_test.cpp gateway_test.cpp
    LINK gateway_parts scripted_peer test_endpoints)
add_test(NAME activation_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/activation_test $<TARGET_FILE_DIR:rpcping>)
add_test(NAME metrics_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/metrics_test $<TARGET_FILE_DIR:rpcping>)
if(CMAKE_BUILD_TYPE STREQUAL Release)
    add_test(NAME reactor_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/reactor_test
        $<TARGET_FILE:rpcping> $<TARGET_FILE:rpcrdma-nfsd> $<TARGET_FILE:rpcrdma-gateway>)
endif()

add_executable(tirpc_nfsd tirpc_nfsd.cpp)
target_link_libraries(tirpc_nfsd PRIVATE rpcrdma::tirpc)
set_target_properties(tirpc_nfsd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME embedded_servers_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/embedded_servers_test
    $<TARGET_FILE_DIR:rpcping> $<TARGET_FILE:pool_server> $<TARGET_FILE:tirpc_nfsd>)

rpcrdma_test(tools_common_test SOURCES common_test.cpp process_test.cpp LINK tools_common tools_json)

# These run the programs as processes.
add_library(running_program STATIC running_program.cpp)
target_link_libraries(running_program PUBLIC scripted_peer)
target_compile_definitions(running_program PRIVATE RPCRDMA_PROGRAMS="$<TARGET_FILE_DIR:rpcping>")
add_dependencies(running_program rpcping rpcrdma-conform rpcrdma-gateway rpcrdma-nfsd)
rpcrdma_test(programs_test SOURCES administration_test.cpp conform_limits_test.cpp departure_test.cpp
    identity_test.cpp LINK running_program)
if(RPCRDMA_SANITIZERS)
    add_test(NAME shortage_test COMMAND sh -c "echo 'a sanitizer needs terabytes of address space, and descriptors'; exit 77")
    set_tests_properties(shortage_test PROPERTIES SKIP_RETURN_CODE 77)
else()
    rpcrdma_test(shortage_test SOURCES shortage_test.cpp LINK running_program)
endif()

# These show that the benchmarks run, and judge no time.
if(TARGET bench)
    add_test(NAME bench_runs COMMAND rpcrdma-bench --rounds 1 --seconds 1ms)
    add_test(NAME kerberos_bench_runs
        COMMAND ${PROJECT_SOURCE_DIR}/tools/bench/run ${PROJECT_BINARY_DIR} --kerberos --rounds 1 --seconds 1ms --only writes)
    set_tests_properties(kerberos_bench_runs PROPERTIES SKIP_RETURN_CODE 77)
    add_test(NAME engine_bench_runs COMMAND rpcrdma-engine-bench 3 32 1000)
endif()
