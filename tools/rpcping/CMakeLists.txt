# The parts that need no Asio, which the tests use too.
add_library(rpcping_parts STATIC
    histogram.cpp host_checks.cpp host_facts.cpp nfs_path.cpp nfs_refusal.cpp noise.cpp ping_service.cpp report.cpp sweep.cpp
    sweep_report.cpp)
target_link_libraries(rpcping_parts PUBLIC tools_common tools_json PRIVATE PkgConfig::rpcrdma_isal)

add_executable(rpcping
    call.cpp command_line.cpp devices.cpp doctor.cpp main.cpp mount.cpp nfs_export.cpp nfs_session.cpp nfs_worker.cpp
    ping_worker.cpp remote_checks.cpp scratch_file.cpp serve.cpp worker.cpp worker_threads.cpp)
target_link_libraries(rpcping PRIVATE rpcping_parts CLI11::CLI11)
# They run once, and are slow to compile.
set_source_files_properties(
    call.cpp command_line.cpp devices.cpp doctor.cpp host_checks.cpp mount.cpp nfs_export.cpp nfs_path.cpp
    nfs_refusal.cpp nfs_session.cpp remote_checks.cpp report.cpp scratch_file.cpp sweep.cpp sweep_report.cpp
    worker_threads.cpp
    PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(tools rpcping)
