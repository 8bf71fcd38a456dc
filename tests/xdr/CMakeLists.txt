rpcrdma_test(xdr_test SOURCES codec_test.cpp memory_test.cpp LINK rpcrdma_xdr)
