rpcrdma_layer(rpcrdma_protocol
    SOURCES
        src/auth.cpp src/chunk_encoder.cpp src/error.cpp src/header.cpp src/private_data.cpp src/reassembly.cpp
        src/reduction.cpp src/registration.cpp src/reply_layout.cpp src/rpc_message.cpp
    PUBLIC rpcrdma_xdr)
