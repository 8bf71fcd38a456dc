rpcrdma_layer(rpcrdma_protocol
    SOURCES src/error.cpp
    PUBLIC rpcrdma_xdr)
