rpcrdma_layer(rpcrdma_server
    SOURCES src/entrance.cpp src/reply_cache.cpp src/server.cpp src/server_core.cpp src/shard.cpp
    PUBLIC rpcrdma_transport
    PRIVATE fmt::fmt)
