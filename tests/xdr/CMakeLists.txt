rpcrdma_test(xdr_test THREADS SOURCES codec_test.cpp memory_test.cpp tirpc_stream_test.cpp LINK PkgConfig::rpcrdma_tirpc)
