add_custom_target(tools)

add_subdirectory(rpcping)
