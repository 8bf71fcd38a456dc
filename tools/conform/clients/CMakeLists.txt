add_library(conform_clients STATIC
    call_intake.cpp connection.cpp examination.cpp ledger.cpp nfs_tree.cpp ping_program.cpp reply_framing.cpp
    responder.cpp rpc_dispatch.cpp trials_credits.cpp trials_errors.cpp trials_fence.cpp trials_reconnect.cpp
    trials_replies.cpp)
target_link_libraries(conform_clients PUBLIC conform_parts)
target_compile_options(conform_clients PRIVATE -O0)  # It waits for the client.

target_sources(conform_parts PRIVATE ../known_failures.cpp)
target_sources(rpcrdma-conform PRIVATE client_run.cpp instructions.cpp mount_server.cpp)
target_link_libraries(rpcrdma-conform PRIVATE conform_clients)
