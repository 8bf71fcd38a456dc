rpcrdma_layer(rpcrdma_layer_transport
    SOURCES
        c/call.cpp c/common.cpp c/errors.cpp c/message.cpp c/options.cpp c/request.cpp iwarp/connection.cpp
        iwarp/fault.cpp iwarp/frame.cpp iwarp/handshake.cpp iwarp/placement.cpp iwarp/provider.cpp
        iwarp/receiver.cpp iwarp/rejection.cpp iwarp/stag_table.cpp iwarp/stream.cpp iwarp/transmitter.cpp src/address.cpp
        src/asio_loop.cpp src/basic_loop.cpp src/chunk_fetcher.cpp src/epoll_loop.cpp src/guard.cpp src/helper_thread.cpp
        src/mailbox.cpp src/option_checks.cpp src/peer.cpp src/providers.cpp src/queue_plan.cpp
        src/rdma_calls.cpp src/rdma_channel.cpp src/rdma_link.cpp src/rdma_replies.cpp src/receive_queue.cpp
        src/request.cpp src/requester.cpp src/responder.cpp src/port_holder.cpp
        src/rpcbind.cpp src/send_ring.cpp src/sender.cpp
        src/socket_address.cpp src/statistics.cpp src/tcp_listener.cpp src/tcp_socket.cpp tcp/record_reader.cpp
        tcp/record_writer.cpp tcp/tcp_channel.cpp tcp/tcp_link.cpp
    ON rpcrdma_layer_rpcrdma)

if(RPCRDMA_VERBS)
    target_sources(rpcrdma_layer_transport PRIVATE
        verbs/connection.cpp verbs/device_class.cpp verbs/device_lease.cpp verbs/devices.cpp verbs/domain.cpp
        verbs/exposure_table.cpp verbs/handles.cpp verbs/provider.cpp verbs/queues.cpp)
else()
    target_sources(rpcrdma_layer_transport PRIVATE verbs/device_class.cpp verbs/left_out.cpp)
endif()
