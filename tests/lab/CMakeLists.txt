# Runs a script of this folder, which boots a guest. Where it cannot, it ends with 77.
function(lab_test name script)
    add_test(NAME lab_${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set_tests_properties(lab_${name} PROPERTIES LABELS lab SKIP_RETURN_CODE 77 TIMEOUT 900 ENVIRONMENT LAB_TIMEOUT=600)
endfunction()

set(calls "RPCRDMA_TEST_VERBS=192.0.2.2 '$<TARGET_FILE:whole_calls_test>'")
lab_test(whole_calls_siw guest siw ${calls})
lab_test(whole_calls_rxe guest rxe ${calls})
lab_test(whole_calls_rxe_windows guest rxe "RPCRDMA_TEST_WINDOWS=1 ${calls}")

lab_test(verbs_siw verbs_test siw $<TARGET_FILE:rpcping>)
lab_test(verbs_rxe verbs_test rxe $<TARGET_FILE:rpcping>)
lab_test(iwarp_siw iwarp_test $<TARGET_FILE:rpcping>)

foreach(way siw rxe iwarp nconnect tcp)
    lab_test(mount_${way} mount_test ${way} $<TARGET_FILE_DIR:rpcrdma-nfsd>)
endforeach()
# The longest start first.
set_tests_properties(lab_mount_siw lab_mount_rxe lab_mount_tcp PROPERTIES COST 1000)
lab_test(mount_demo mount-demo $<TARGET_FILE:rpcrdma-nfsd>)

if(NOT RPCRDMA_SANITIZERS)
    add_executable(nfs_client_test nfs_client_test.cpp)
    target_link_libraries(nfs_client_test PRIVATE test_endpoints)
    set_target_properties(nfs_client_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
    foreach(driver siw rxe)
        lab_test(nfs_client_${driver} nfs_client_test ${driver} $<TARGET_FILE:nfs_client_test>)
    endforeach()
endif()
