rpcrdma_test(iwarp_test SOURCES connection_test.cpp stream_test.cpp LINK test_endpoints)
