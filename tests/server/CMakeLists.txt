rpcrdma_test(server_test THREADS
    SOURCES fetch_limit_test.cpp proxy_test.cpp reply_cache_test.cpp server_test.cpp shutdown_test.cpp LINK test_endpoints)
rpcrdma_test(sharing_test
    SOURCES dead_peer_test.cpp many_clients_test.cpp shared_memory_test.cpp LINK test_endpoints)
rpcrdma_test(survival_test SOURCES survival_test.cpp LINK test_endpoints)
if(RPCRDMA_KERBEROS)
    rpcrdma_test(kerberos_test THREADS UNDER ${with_kdc}
        SOURCES kerberos_callbacks_test.cpp kerberos_test.cpp LINK test_endpoints)
endif()
