rpcrdma_layer(rpcrdma_xdr
    SOURCES src/arena.cpp src/bytes.cpp src/cursor.cpp src/pool.cpp src/region.cpp
    PUBLIC Boost::headers Threads::Threads)
