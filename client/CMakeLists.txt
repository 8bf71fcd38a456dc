rpcrdma_layer(rpcrdma_client
    SOURCES src/client.cpp src/client_connection.cpp src/client_core.cpp src/route_list.cpp
    PUBLIC rpcrdma_transport
    PRIVATE fmt::fmt)
