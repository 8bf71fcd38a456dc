pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)

rpcrdma_layer(rpcrdma_iwarp
    SOURCES connection.cpp fault.cpp frame.cpp handshake.cpp placement.cpp provider.cpp receiver.cpp stag_table.cpp stream.cpp
        transmitter.cpp
    PUBLIC rpcrdma_io
    PRIVATE PkgConfig::isal)
