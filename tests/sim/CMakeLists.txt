# A strict RDMA device on virtual time.
add_library(rpcrdma_sim STATIC
    device.cpp device_error.cpp endpoint.cpp endpoint_work.cpp rkey_table.cpp fabric.cpp network.cpp
    lkey_table.cpp virtual_loop.cpp work_queues.cpp)
target_link_libraries(rpcrdma_sim PUBLIC conform_wire PRIVATE fmt::fmt)
target_compile_options(rpcrdma_sim PRIVATE -O2)  # Every byte of most tests passes through it.

rpcrdma_test(sim_test SOURCES fabric_test.cpp virtual_loop_test.cpp LINK rpcrdma_sim)
