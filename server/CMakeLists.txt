rpcrdma_layer(rpcrdma_layer_server
    SOURCES
        src/c_server.cpp src/entrance.cpp src/reply_cache.cpp src/server.cpp src/server_core.cpp src/shard.cpp
        src/svc.cpp
    ON rpcrdma_layer_transport)
