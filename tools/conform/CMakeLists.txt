# A peer that is driven by hand, which the tests use too.
add_library(conform_wire STATIC raw_peer.cpp)
target_link_libraries(conform_wire PUBLIC rpcrdma_inside)

add_library(conform_parts STATIC
    checks_backchannel.cpp checks_connection.cpp checks_header.cpp checks_read.cpp checks_write.cpp nfs_service.cpp
    ping_service.cpp probe.cpp report.cpp scratch_plan.cpp server_checks.cpp
    nfs4/callback.cpp nfs4/checks_arguments.cpp nfs4/checks_callback.cpp nfs4/checks_long.cpp nfs4/checks_results.cpp
    nfs4/checks_session.cpp nfs4/client.cpp nfs4/compound.cpp nfs4/file_contents.cpp nfs4/operations.cpp nfs4/results.cpp
    nfs4/scratch_folder.cpp nfs4/service.cpp
    rpcsec/checks.cpp rpcsec/context.cpp rpcsec/tcp_call.cpp)
target_link_libraries(conform_parts PUBLIC conform_wire rpcping_parts)

add_executable(rpcrdma-conform main.cpp scratch_folder.cpp server_flags.cpp server_run.cpp waiting_loop.cpp)
target_link_libraries(rpcrdma-conform PRIVATE conform_parts CLI11::CLI11)
add_dependencies(tools rpcrdma-conform)

# They wait for the server, and are slow to compile.
target_compile_options(conform_parts PRIVATE -O0)
target_compile_options(rpcrdma-conform PRIVATE -O0)

add_subdirectory(clients)
