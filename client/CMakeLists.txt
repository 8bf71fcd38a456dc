rpcrdma_layer(rpcrdma_layer_client
    SOURCES
        src/c_client.cpp src/client.cpp src/client_connection.cpp src/client_core.cpp src/clnt.cpp
        src/gss_session.cpp src/route_list.cpp
    ON rpcrdma_layer_transport)
# A static program on the C API must get no Asio.
set_source_files_properties(src/client.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
