add_executable(rpcrdma-bench
    by_rpcping.cpp child_process.cpp gss_alone.cpp main.cpp many_sockets.cpp ours.cpp perftest.cpp raw_tcp.cpp
    report.cpp suites.cpp tirpc.cpp)
target_link_libraries(rpcrdma-bench PRIVATE
    gateway_parts rpcping_parts CLI11::CLI11 PkgConfig::rpcrdma_gssapi PkgConfig::rpcrdma_tirpc)
set_source_files_properties(by_rpcping.cpp main.cpp report.cpp suites.cpp PROPERTIES COMPILE_OPTIONS -O0)

add_executable(rpcrdma-engine-bench engine.cpp free_device.cpp)
target_link_libraries(rpcrdma-engine-bench PRIVATE tools_common)

add_custom_target(bench DEPENDS rpcrdma-bench rpcrdma-engine-bench rpcrdma-nfsd rpcping)
