rpcrdma_layer(rpcrdma_layer_transport
    SOURCES
        c_api/auth.cpp c_api/call.cpp c_api/common.cpp c_api/errors.cpp c_api/message.cpp c_api/options.cpp
        c_api/request.cpp c_api/rpcbind.cpp c_api/security.cpp c_api/xdr.cpp
        rpcbind/port_holder.cpp rpcbind/rpcbind.cpp
        rdma/chunk_fetcher.cpp rdma/queue_plan.cpp rdma/rdma_channel.cpp rdma/rdma_link.cpp rdma/rdma_requester.cpp
        rdma/rdma_responder.cpp rdma/receive_queue.cpp rdma/reply_drain.cpp rdma/send_ring.cpp rdma/sender.cpp
        tcp/record_reader.cpp tcp/record_writer.cpp tcp/tcp_channel.cpp tcp/tcp_link.cpp tcp/tcp_requester.cpp
        rpc/mailbox.cpp rpc/peer.cpp rpc/request.cpp rpc/requester.cpp rpc/responder.cpp rpc/service_table.cpp
        rpc/delivery_notice.cpp rpc/file_reader.cpp rpc/request_files.cpp rpc/reservation_queue.cpp
        gss/callback_sealer.cpp gss/messages.cpp gss/sealed_transmission.cpp gss/verification.cpp
        ledger/account.cpp ledger/ledger.cpp
        provider/providers.cpp
        provider/iwarp/connection.cpp provider/iwarp/fault.cpp provider/iwarp/frame.cpp provider/iwarp/handshake.cpp
        provider/iwarp/placement.cpp provider/iwarp/provider.cpp provider/iwarp/receiver.cpp
        provider/iwarp/rejection.cpp provider/iwarp/stag_table.cpp provider/iwarp/stream.cpp
        provider/iwarp/transmitter.cpp
        net/address.cpp net/proxy_header.cpp net/socket_address.cpp net/tcp_listener.cpp net/tcp_socket.cpp
        loop/asio_loop.cpp loop/asio_watches.cpp loop/basic_loop.cpp loop/epoll_loop.cpp loop/helper_thread.cpp
        loop/poll_set.cpp
        support/guard.cpp support/option_checks.cpp support/statistics.cpp
    ON rpcrdma_layer_rpcrdma)

if(RPCRDMA_KERBEROS)
    target_sources(rpcrdma_layer_transport PRIVATE gss/mechanism.cpp)
else()
    target_sources(rpcrdma_layer_transport PRIVATE gss/left_out.cpp)
endif()

if(RPCRDMA_VERBS)
    target_sources(rpcrdma_layer_transport PRIVATE
        provider/verbs/connection.cpp provider/verbs/device_class.cpp provider/verbs/device_lease.cpp
        provider/verbs/devices.cpp provider/verbs/domain.cpp provider/verbs/handles.cpp provider/verbs/provider.cpp
        provider/verbs/queues.cpp provider/verbs/rkey_table.cpp provider/verbs/cm_channel.cpp
        provider/verbs/credentials.cpp provider/verbs/listener.cpp provider/verbs/device_anchor.cpp
        provider/verbs/errors.cpp provider/verbs/event_reader.cpp provider/verbs/pin_budget.cpp
        provider/verbs/shared_state.cpp
        provider/verbs/poll_group.cpp provider/verbs/shared_cq.cpp provider/verbs/shared_receive_queue.cpp)
else()
    target_sources(rpcrdma_layer_transport PRIVATE provider/verbs/device_class.cpp provider/verbs/left_out.cpp)
endif()

# This layer is large, so each of its folders is a unit. statistics.cpp renames Boost.JSON, and stays by itself.
set_target_properties(rpcrdma_layer_transport PROPERTIES UNITY_BUILD_MODE GROUP)
get_target_property(sources rpcrdma_layer_transport SOURCES)
list(REMOVE_ITEM sources support/statistics.cpp)
foreach(source ${sources})
    string(REGEX REPLACE "(.*/)?([^/]+)/[^/]+$" "\\2" folder ${source})
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
endforeach()
# A static program on the C API must get no Asio.
set_source_files_properties(loop/asio_loop.cpp loop/asio_watches.cpp PROPERTIES UNITY_GROUP asio)
