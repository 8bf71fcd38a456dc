# These are not timed, and are slow to compile.
add_library(bench_driver STATIC by_rpcping.cpp main.cpp report.cpp suites.cpp)
target_link_libraries(bench_driver PRIVATE rpcping_parts CLI11::CLI11)
target_compile_options(bench_driver PRIVATE -O0)

add_executable(rpcrdma-bench child_process.cpp gss_alone.cpp many_sockets.cpp ours.cpp perftest.cpp raw_tcp.cpp tirpc.cpp)
target_link_libraries(rpcrdma-bench PRIVATE
    bench_driver gateway_parts rpcping_parts PkgConfig::rpcrdma_gssapi PkgConfig::rpcrdma_tirpc)
set_target_properties(rpcrdma-bench PROPERTIES UNITY_BUILD OFF)  # Each contender has its own serve() and call().

add_executable(rpcrdma-engine-bench engine.cpp free_device.cpp)
target_link_libraries(rpcrdma-engine-bench PRIVATE tools_common)

add_custom_target(bench DEPENDS rpcrdma-bench rpcrdma-engine-bench rpcrdma-nfsd rpcping)
