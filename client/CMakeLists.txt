rpcrdma_layer(rpcrdma_layer_client
    SOURCES
        src/c_client.cpp src/client.cpp src/client_connection.cpp src/client_core.cpp src/clnt.cpp
        src/gss_session.cpp src/route_list.cpp
    ON rpcrdma_layer_transport)
