rpcrdma_test(c_api_test THREADS SOURCES c_api_test.cpp)

rpcgen_library(ping_stubs ${PROJECT_SOURCE_DIR}/tools/rpcping/ping.x)
rpcrdma_test(tirpc_test THREADS SOURCES ping_by_rpcgen.cpp tirpc_test.cpp LINK ping_stubs test_endpoints)
# ThreadSanitizer cannot follow a thread that a child of several threads starts.
rpcrdma_test(tirpc_habits_test SOURCES tirpc_habits_test.cpp LINK rpcrdma::tirpc)
