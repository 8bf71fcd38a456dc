rpcrdma_layer(rpcrdma_layer_server
    SOURCES
        src/acceptor.cpp src/c_server.cpp src/connection_table.cpp src/reply_cache.cpp src/server.cpp
        src/server_connection.cpp src/server_core.cpp src/server_state.cpp src/shard.cpp
        src/authenticator.cpp src/context_table.cpp
        src/proxy_greeter.cpp src/svc.cpp src/svc_connection.cpp src/svc_contexts.cpp src/svc_engine.cpp src/svc_thread.cpp
    ON rpcrdma_layer_transport)
# A static program on the C API must get no Asio.
set_source_files_properties(src/server.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
