pkg_check_modules(rdma_core REQUIRED IMPORTED_TARGET GLOBAL libibverbs librdmacm)

rpcrdma_layer(rpcrdma_verbs
    SOURCES connection.cpp device_class.cpp device_lease.cpp domain.cpp exposure_table.cpp handles.cpp provider.cpp queues.cpp
    PUBLIC rpcrdma_io
    PRIVATE PkgConfig::rdma_core)
