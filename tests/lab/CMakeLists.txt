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
