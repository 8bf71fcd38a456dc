rpcrdma_test(client_test SOURCES client_test.cpp LINK rpcrdma::rpcrdma)
