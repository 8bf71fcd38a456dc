# What providers stand on: addresses and loops.
rpcrdma_layer(rpcrdma_io
    SOURCES src/address.cpp src/asio_loop.cpp src/helper_thread.cpp src/socket_address.cpp
    PUBLIC rpcrdma_protocol)

add_subdirectory(iwarp)
add_subdirectory(verbs)
