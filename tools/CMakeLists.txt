add_custom_target(tools)

find_package(CLI11 REQUIRED)

# Programs and tests link the static library, in which they can reach the private parts too.
add_library(rpcrdma_inside INTERFACE)
target_include_directories(rpcrdma_inside INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(rpcrdma_inside INTERFACE rpcrdma::static Boost::headers fmt::fmt Threads::Threads)

add_subdirectory(common)
add_subdirectory(nfsd)
add_subdirectory(rpcping)
add_subdirectory(gateway)
add_subdirectory(conform)
if(RPCRDMA_KERBEROS AND NOT RPCRDMA_SANITIZERS)
    add_subdirectory(bench)
endif()
