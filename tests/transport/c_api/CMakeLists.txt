rpcrdma_test(c_api_test THREADS SOURCES c_api_test.cpp)

rpcgen_library(ping_stubs ${PROJECT_SOURCE_DIR}/tools/rpcping/ping.x)
add_library(ping_by_rpcgen OBJECT ping_by_rpcgen.cpp)
target_link_libraries(ping_by_rpcgen PUBLIC ping_stubs test_endpoints)
rpcrdma_test(tirpc_test THREADS SOURCES tirpc_test.cpp LINK ping_by_rpcgen)
if(RPCRDMA_KERBEROS)
    rpcrdma_test(tirpc_kerberos_test UNDER ${with_kdc} SOURCES tirpc_kerberos_test.cpp LINK ping_by_rpcgen)
endif()
# ThreadSanitizer cannot follow a thread that a child of several threads starts.
rpcrdma_test(tirpc_habits_test SOURCES tirpc_habits_test.cpp LINK rpcrdma::tirpc)
