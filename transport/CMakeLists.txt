# What providers stand on: addresses, loops and sockets.
rpcrdma_layer(rpcrdma_io
    SOURCES src/address.cpp src/asio_loop.cpp src/helper_thread.cpp src/socket_address.cpp src/tcp_listener.cpp
        src/tcp_socket.cpp
    PUBLIC rpcrdma_protocol)

add_subdirectory(iwarp)
add_subdirectory(verbs)
