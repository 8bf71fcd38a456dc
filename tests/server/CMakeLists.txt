rpcrdma_test(server_test THREADS
    SOURCES fetch_budget_test.cpp reply_cache_test.cpp server_test.cpp shutdown_test.cpp LINK test_endpoints)
rpcrdma_test(survival_test SOURCES survival_test.cpp LINK test_endpoints)
