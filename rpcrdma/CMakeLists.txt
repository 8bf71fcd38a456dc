rpcrdma_layer(rpcrdma_layer_rpcrdma
    SOURCES
        src/auth.cpp src/binding.cpp src/impersonation.cpp src/nfs3.cpp src/nfs4.cpp
        src/chunk_encoder.cpp src/error.cpp src/header.cpp src/private_data.cpp src/reassembly.cpp
        src/reduction.cpp src/registration_engine.cpp src/reply_layout.cpp src/rpc_message.cpp
    ON rpcrdma_layer_xdr)
