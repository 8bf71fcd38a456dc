rpcrdma_layer(rpcrdma_layer_xdr
    SOURCES
        src/arena.cpp src/buffer.cpp src/bytes.cpp src/cursor.cpp src/decoder.cpp src/encoder.cpp src/error.cpp
        src/piped.cpp src/pool.cpp src/arena_state.cpp src/tirpc_stream.cpp)
