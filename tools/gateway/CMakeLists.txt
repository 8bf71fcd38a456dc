add_library(gateway_parts STATIC binding.cpp bridge.cpp gateway.cpp outcome.cpp read_reply.cpp reply_cache.cpp)
target_link_libraries(gateway_parts PUBLIC tools_common)

add_executable(rpcrdma-gateway main.cpp)
target_link_libraries(rpcrdma-gateway PRIVATE gateway_parts tools_metrics CLI11::CLI11)
target_compile_options(rpcrdma-gateway PRIVATE -O0)  # It runs once, and is slow to compile.
add_dependencies(tools rpcrdma-gateway)
