add_subdirectory(c_api)
add_subdirectory(provider/iwarp)

rpcrdma_test(transport_test
    SOURCES net/address_test.cpp provider/verbs/device_class_test.cpp rdma/rdma_link_test.cpp
        rdma/rdma_requester_test.cpp rdma/rdma_responder_test.cpp rpc/backchannel_test.cpp support/containers_test.cpp
        support/statistics_test.cpp tcp/tcp_channel_test.cpp
    LINK test_endpoints)
add_library(whole_calls OBJECT whole_calls_test.cpp)
target_link_libraries(whole_calls PUBLIC test_endpoints)
rpcrdma_test(whole_calls_test SOURCES whole_calls_setups.cpp LINK whole_calls)
rpcrdma_test(file_replies_test THREADS SOURCES rpc/file_replies_test.cpp LINK test_endpoints)
rpcrdma_test(embedding_test THREADS SOURCES rpc/embedding_test.cpp LINK test_endpoints)
rpcrdma_test(rpcbind_test SOURCES rpcbind/rpcbind_test.cpp LINK PkgConfig::rpcrdma_tirpc)
set_tests_properties(rpcbind_test PROPERTIES SKIP_RETURN_CODE 77)
rpcrdma_test(transport_parts_test THREADS
    SOURCES ledger/ledger_test.cpp loop/epoll_loop_test.cpp rdma/call_state_test.cpp rdma/credits_test.cpp rdma/receive_queue_test.cpp
        rdma/send_ring_test.cpp tcp/record_writer_test.cpp
    LINK rpcrdma_sim)

if(RPCRDMA_VERBS)
    rpcrdma_test(verbs_memory_test
        SOURCES provider/verbs/domain_test.cpp provider/verbs/mock_verbs.cpp provider/verbs/rkey_table_test.cpp
        LINK PkgConfig::rpcrdma_verbs)
endif()
