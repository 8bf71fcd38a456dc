# What providers stand on: addresses, loops and sockets.
rpcrdma_layer(rpcrdma_io
    SOURCES src/address.cpp src/asio_loop.cpp src/basic_loop.cpp src/helper_thread.cpp src/socket_address.cpp src/tcp_listener.cpp
        src/tcp_socket.cpp
    PUBLIC rpcrdma_protocol)

add_subdirectory(iwarp)
add_subdirectory(verbs)

pkg_check_modules(tirpc REQUIRED IMPORTED_TARGET GLOBAL libtirpc)

# One connection, and RPC's two roles on it.
rpcrdma_layer(rpcrdma_transport
    SOURCES src/chunk_fetcher.cpp src/mailbox.cpp src/option_checks.cpp src/peer.cpp src/providers.cpp src/queue_plan.cpp
        src/rdma_calls.cpp src/rdma_channel.cpp src/rdma_link.cpp src/rdma_replies.cpp src/receive_queue.cpp
        src/request.cpp src/requester.cpp src/responder.cpp src/send_ring.cpp src/sender.cpp
        src/rpcbind.cpp tcp/record_reader.cpp tcp/record_writer.cpp tcp/tcp_channel.cpp tcp/tcp_link.cpp
    PUBLIC rpcrdma_io
    PRIVATE rpcrdma_iwarp rpcrdma_verbs fmt::fmt PkgConfig::tirpc)
