add_subdirectory(iwarp)

rpcrdma_test(transport_test
    SOURCES address_test.cpp backchannel_test.cpp containers_test.cpp rdma_calls_test.cpp rdma_link_test.cpp
        rdma_replies_test.cpp statistics_test.cpp tcp_channel_test.cpp verbs/device_class_test.cpp
    LINK test_endpoints)
rpcrdma_test(whole_calls_test SOURCES whole_calls_test.cpp LINK test_endpoints)
rpcrdma_test(rpcbind_test SOURCES rpcbind_test.cpp LINK PkgConfig::rpcrdma_tirpc)
set_tests_properties(rpcbind_test PROPERTIES SKIP_RETURN_CODE 77)
