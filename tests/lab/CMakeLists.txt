# Runs a script of this folder, which boots a guest. Where it cannot, it ends with 77. Its label says who runs it:
#
#   lab_quick   ./dev test
#   lab_ci      also .ci/run; a test has this unless lab_label() gives it another
#   lab_extra   only ./dev test --all and ./dev lab; for a scenario that CI runs on the other driver
function(lab_test name script)
    add_test(NAME lab_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(lab_${name} PROPERTIES LABELS lab_ci SKIP_RETURN_CODE 77 TIMEOUT 1300 ENVIRONMENT LAB_TIMEOUT=1200)
endfunction()

function(lab_label label)
    list(TRANSFORM ARGN PREPEND lab_)
    set_tests_properties(${ARGN} PROPERTIES LABELS lab_${label})
endfunction()

set(calls "RPCRDMA_TEST_VERBS=192.0.2.2 '$<TARGET_FILE:whole_calls_test>'")
lab_test(whole_calls_siw guest siw ${calls})
lab_test(whole_calls_rxe guest rxe ${calls})
lab_test(file_replies_rxe guest rxe "RPCRDMA_TEST_VERBS=192.0.2.2 '$<TARGET_FILE:file_replies_test>' '~[threads]~[sharing]'")
lab_test(embedding_rxe guest rxe "RPCRDMA_TEST_VERBS=192.0.2.2 '$<TARGET_FILE:embedding_test>' '[device]'")
lab_test(whole_calls_rxe_windows guest rxe "RPCRDMA_TEST_WINDOWS=1 ${calls}")

# Those put the verbs provider under the sanitizers, which the others would only make slow.
if(RPCRDMA_SANITIZERS)
    lab_label(extra whole_calls_siw whole_calls_rxe file_replies_rxe embedding_rxe)
    return()
endif()

lab_test(verbs_siw verbs_test siw $<TARGET_FILE:rpcping>)
lab_test(verbs_rxe verbs_test rxe $<TARGET_FILE:rpcping>)
lab_test(fabric_rxe fabric_test $<TARGET_FILE:rpcping>)
lab_test(iwarp_siw iwarp_test $<TARGET_FILE:rpcping>)

foreach(way siw rxe iwarp nconnect tcp)
    lab_test(mount_${way} mount_test ${way} $<TARGET_FILE_DIR:rpcrdma-nfsd>)
endforeach()
# CI runs the first of each pair, which has fewer versions of NFS.
lab_test(gateway_siw gateway_test siw kernel $<TARGET_FILE_DIR:rpcrdma-gateway> 3 4.2)
lab_test(gateway_rxe gateway_test rxe kernel $<TARGET_FILE_DIR:rpcrdma-gateway> 3 4.0 4.1 4.2)
lab_test(ganesha_rxe gateway_test rxe ganesha $<TARGET_FILE_DIR:rpcrdma-gateway> 4.1)
lab_test(ganesha_siw gateway_test siw ganesha $<TARGET_FILE_DIR:rpcrdma-gateway> 3 4.1)
foreach(driver siw rxe)
    lab_test(conform_${driver} conform_test ${driver} $<TARGET_FILE_DIR:rpcrdma-conform>)
endforeach()
foreach(way siw rxe iwarp)
    lab_test(daemon_${way} daemon_test ${way} $<TARGET_FILE_DIR:rpcping> $<TARGET_FILE:tirpc_nfsd>)
endforeach()
lab_test(identity identity_test $<TARGET_FILE_DIR:rpcping>)
# The longest start first.
set_tests_properties(lab_gateway_siw lab_gateway_rxe lab_ganesha_siw lab_ganesha_rxe PROPERTIES COST 1000)
lab_test(mount_demo mount-demo $<TARGET_FILE:rpcrdma-nfsd>)
lab_test(nfsd_edges nfsd_edges_test siw $<TARGET_FILE:rpcrdma-nfsd>)

add_executable(differential differential/main.cpp differential/operations.cpp differential/snapshot.cpp)
target_link_libraries(differential PRIVATE fmt::fmt)
target_compile_options(differential PRIVATE -O1)  # It runs in the emulator.
set_target_properties(differential PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
lab_test(differential differential_test rxe 1 1000 $<TARGET_FILE:rpcrdma-nfsd> $<TARGET_FILE:differential>)
lab_test(differential_long differential_test siw 5 10000 $<TARGET_FILE:rpcrdma-nfsd> $<TARGET_FILE:differential>)

add_executable(process_change process_change.c)
target_link_libraries(process_change PRIVATE rpcrdma::shared)
set_target_properties(process_change PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
lab_test(process_change guest siw "'$<TARGET_FILE:process_change>' 192.0.2.2")

add_executable(idle_clients idle_clients.c)
target_link_libraries(idle_clients PRIVATE rpcrdma::shared)
set_target_properties(idle_clients PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
set(sharing 40 $<TARGET_FILE:idle_clients> $<TARGET_FILE:rpcrdma-nfsd>)
lab_test(sharing_siw sharing_test siw ${sharing})
lab_test(sharing_rxe sharing_test rxe ${sharing})
lab_test(sharing_srq sharing_test rxe ${sharing} --shared-receives 256)

add_executable(nfs_client_test nfs_client_test.cpp)
target_link_libraries(nfs_client_test PRIVATE test_endpoints)
rpcgen_library(nfs3_stubs nfs3_part.x)
add_executable(rpcgen_copy rpcgen_copy.c)
target_link_libraries(rpcgen_copy PRIVATE nfs3_stubs)
set_target_properties(nfs_client_test rpcgen_copy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
foreach(driver siw rxe)
    lab_test(nfs_client_${driver} nfs_client_test ${driver} $<TARGET_FILE:nfs_client_test>)
endforeach()

if(RPCRDMA_KERBEROS)
    set(programs $<TARGET_FILE_DIR:rpcping> $<TARGET_FILE:nfs_client_test>)
    foreach(driver siw rxe)
        lab_test(kerberos_${driver} kerberos_test ${driver} ${programs} routes)
        lab_test(kerberos_workloads_${driver} kerberos_test ${driver} ${programs} workloads)
    endforeach()
    lab_label(extra kerberos_rxe kerberos_workloads_siw kerberos_workloads_rxe)
endif()

lab_label(quick whole_calls_siw verbs_rxe)
lab_label(extra
    whole_calls_rxe whole_calls_rxe_windows verbs_siw mount_siw gateway_rxe ganesha_siw conform_siw nfs_client_rxe
    differential_long mount_nconnect mount_demo sharing_rxe sharing_siw)
