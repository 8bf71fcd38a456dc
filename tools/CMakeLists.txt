add_custom_target(tools)

find_package(CLI11 REQUIRED)

add_subdirectory(common)
add_subdirectory(nfsd)
add_subdirectory(rpcping)
add_subdirectory(gateway)
add_subdirectory(conform)
add_subdirectory(bench)
