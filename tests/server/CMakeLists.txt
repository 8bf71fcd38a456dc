rpcrdma_test(server_test SOURCES server_test.cpp LINK rpcrdma::rpcrdma)
