# The parts that need no Asio, which the tests use too.
add_library(rpcping_parts STATIC histogram.cpp host_checks.cpp host_facts.cpp ping_service.cpp report.cpp)
target_link_libraries(rpcping_parts PUBLIC tools_common tools_json PRIVATE PkgConfig::rpcrdma_isal)

add_executable(rpcping call.cpp command_line.cpp devices.cpp doctor.cpp main.cpp remote_checks.cpp serve.cpp worker.cpp)
target_link_libraries(rpcping PRIVATE rpcping_parts CLI11::CLI11)
# They run once, and are slow to compile.
set_source_files_properties(command_line.cpp devices.cpp doctor.cpp host_checks.cpp remote_checks.cpp report.cpp
    PROPERTIES COMPILE_OPTIONS -O0)
add_dependencies(tools rpcping)
