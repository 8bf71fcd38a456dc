set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(programs $<TARGET_FILE_DIR:rpcping>)

rpcrdma_test(rpcping_parts_test SOURCES doctor_test.cpp nfs_parts_test.cpp rpcping_parts_test.cpp sweep_test.cpp
    LINK rpcping_parts)
add_test(NAME rpcping_test COMMAND ${here}/rpcping_test $<TARGET_FILE:rpcping>)
add_test(NAME rpcping_demo COMMAND ${PROJECT_SOURCE_DIR}/tools/rpcping/demo $<TARGET_FILE:rpcping> 0.05)

add_executable(flawed_nfsd flawed_nfsd.cpp)
target_link_libraries(flawed_nfsd PRIVATE rpcrdma_inside)
set_target_properties(flawed_nfsd PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_test(NAME rpcping_nfs_test COMMAND ${here}/nfs_test ${programs} $<TARGET_FILE:flawed_nfsd>)
add_test(NAME release_2_rpcping_nfs COMMAND ${PROJECT_SOURCE_DIR}/tests/interface/release_2_rpcping_nfs ${programs})
if(RPCRDMA_KERBEROS)
    add_test(NAME rpcping_kerberos_test COMMAND ${with_kdc} ${here}/kerberos_test ${programs})
    set_tests_properties(rpcping_kerberos_test PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(NOT RPCRDMA_SANITIZERS)
    lab_test(rpcping_nfs_rxe kernel_test rxe $<TARGET_FILE:rpcping>)
    lab_test(rpcping_exports_siw kernel_test siw $<TARGET_FILE:rpcping> exports)
    lab_label(extra rpcping_exports_siw)
endif()
