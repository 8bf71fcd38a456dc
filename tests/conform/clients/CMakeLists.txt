rpcrdma_test(conform_clients_test
    SOURCES examination_test.cpp flawed_client.cpp known_failures_test.cpp rpc_dispatch_test.cpp work.cpp
    LINK conform_clients test_endpoints)
set(programs $<TARGET_FILE_DIR:rpcrdma-conform>)
add_test(NAME conform_listen_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/listen_test ${programs})
add_test(NAME conform_expect_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/expect_test ${programs})
add_test(NAME release_2_conform_clients COMMAND ${PROJECT_SOURCE_DIR}/tests/interface/release_2_conform_clients ${programs})

if(RPCRDMA_SANITIZERS)
    set_tests_properties(conform_clients_test PROPERTIES LABELS slow)
else()
    foreach(driver siw rxe)
        foreach(client linux ours)
            lab_test(conform_${client}_client_${driver} device_test ${driver} ${client} ${programs})
        endforeach()
    endforeach()
    lab_label(extra conform_linux_client_siw conform_ours_client_siw conform_ours_client_rxe)
endif()
