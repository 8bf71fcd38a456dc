rpcrdma_test(server_test SOURCES reply_cache_test.cpp server_test.cpp LINK test_endpoints)
