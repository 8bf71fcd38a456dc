rpcrdma_test(rpcping_parts_test SOURCES rpcping_parts_test.cpp LINK rpcping_parts)
add_test(NAME rpcping_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/rpcping_test $<TARGET_FILE:rpcping>)
add_test(NAME rpcping_demo COMMAND ${PROJECT_SOURCE_DIR}/tools/rpcping/demo $<TARGET_FILE:rpcping> 0.05)

rpcrdma_test(nfsd_test THREADS SOURCES nfsd_access_test.cpp nfsd_files_test.cpp LINK nfsd_parts test_endpoints)

add_library(scripted_peer STATIC scripted_peer.cpp)
target_link_libraries(scripted_peer PUBLIC rpcrdma_inside)

rpcrdma_test(gateway_test THREADS
    SOURCES gateway_binding_test.cpp gateway_cache_test.cpp gateway_test.cpp
    LINK gateway_parts scripted_peer test_endpoints)
rpcrdma_test(conform_test SOURCES conform_test.cpp flawed_device.cpp LINK conform_parts test_endpoints)
add_test(NAME conform_program_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/conform_program_test $<TARGET_FILE_DIR:rpcping>)
add_test(NAME metrics_test COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/metrics_test $<TARGET_FILE_DIR:rpcping>)

# These show that the benchmarks run, and judge no time.
if(TARGET bench)
    add_test(NAME bench_runs COMMAND rpcrdma-bench --rounds 1 --seconds 1ms)
    add_test(NAME engine_bench_runs COMMAND rpcrdma-engine-bench 3 32 1000)
endif()
