pkg_check_modules(rpcrdma_systemd REQUIRED IMPORTED_TARGET libsystemd)

add_library(tools_common STATIC activation.cpp allow_list.cpp input.cpp process.cpp server_limits.cpp trouble_log.cpp)
target_compile_definitions(tools_common PRIVATE RPCRDMA_PROJECT_VERSION="${PROJECT_VERSION}")
target_link_libraries(tools_common PUBLIC rpcrdma_inside PRIVATE PkgConfig::rpcrdma_systemd)

add_library(tools_json STATIC json.cpp)
target_link_libraries(tools_json PUBLIC rpcrdma_inside)
target_compile_options(tools_json PRIVATE -O0)  # It runs seldom, and is slow to compile.

add_library(tools_metrics STATIC metrics.cpp)
target_link_libraries(tools_metrics PUBLIC rpcrdma_inside PRIVATE tools_json)
# It runs seldom, but stays optimised: the linker may take its copy of Asio's reactor for the whole program.
