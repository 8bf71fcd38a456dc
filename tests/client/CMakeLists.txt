rpcrdma_test(client_test THREADS SOURCES client_test.cpp fallback_test.cpp reconnect_test.cpp LINK test_endpoints)
