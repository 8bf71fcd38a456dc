add_subdirectory(iwarp)

rpcrdma_test(transport_test
    SOURCES address_test.cpp backchannel_test.cpp containers_test.cpp rdma_calls_test.cpp rdma_link_test.cpp
        rdma_replies_test.cpp statistics_test.cpp tcp_channel_test.cpp verbs/device_class_test.cpp
    LINK test_endpoints)
rpcrdma_test(whole_calls_test SOURCES whole_calls_test.cpp LINK test_endpoints)
rpcrdma_test(rpcbind_test SOURCES rpcbind_test.cpp LINK PkgConfig::rpcrdma_tirpc)
set_tests_properties(rpcbind_test PROPERTIES SKIP_RETURN_CODE 77)
rpcrdma_test(transport_parts_test THREADS
    SOURCES credit_window_test.cpp epoll_loop_test.cpp receive_queue_test.cpp record_writer_test.cpp send_ring_test.cpp)

if(RPCRDMA_VERBS)
    rpcrdma_test(verbs_memory_test
        SOURCES verbs/domain_test.cpp verbs/exposure_table_test.cpp verbs/mock_verbs.cpp LINK PkgConfig::rpcrdma_verbs)
endif()
