# The parts that need no Asio, which the tests use too.
add_library(rpcping_parts STATIC
    histogram.cpp host_checks.cpp host_facts.cpp nfs_path.cpp nfs_refusal.cpp noise.cpp ping_service.cpp report.cpp
    sweep.cpp sweep_report.cpp)
target_link_libraries(rpcping_parts PUBLIC tools_common tools_json PRIVATE PkgConfig::rpcrdma_isal)

# These run once, and are slow to compile. A static library is linked last, and the linker keeps the first copy of an
# inline function, such as those of Asio's reactor.
add_library(rpcping_setup STATIC
    command_line.cpp devices.cpp doctor.cpp mount.cpp nfs_export.cpp nfs_session.cpp remote_checks.cpp scratch_file.cpp)
target_link_libraries(rpcping_setup PRIVATE rpcping_parts CLI11::CLI11)
target_compile_options(rpcping_setup PRIVATE -O0)

add_executable(rpcping call.cpp main.cpp nfs_worker.cpp ping_worker.cpp serve.cpp worker.cpp worker_threads.cpp)
target_link_libraries(rpcping PRIVATE rpcping_setup rpcping_parts)
add_dependencies(tools rpcping)
