# One target for each face, over ${rpcrdma_library}. Both the source tree and find_package() define them with this.

if(NOT TARGET rpcrdma::c)
    add_library(rpcrdma::c INTERFACE ${rpcrdma_imported})
    target_link_libraries(rpcrdma::c INTERFACE ${rpcrdma_library})
endif()

if(TARGET PkgConfig::rpcrdma_tirpc AND NOT TARGET rpcrdma::tirpc)
    add_library(rpcrdma::tirpc INTERFACE ${rpcrdma_imported})
    target_link_libraries(rpcrdma::tirpc INTERFACE ${rpcrdma_library} PkgConfig::rpcrdma_tirpc)
endif()

if(TARGET Boost::headers AND NOT TARGET rpcrdma::rpcrdma)
    add_library(rpcrdma::rpcrdma INTERFACE ${rpcrdma_imported})
    target_link_libraries(rpcrdma::rpcrdma INTERFACE ${rpcrdma_library} Boost::headers Threads::Threads)
    target_compile_features(rpcrdma::rpcrdma INTERFACE cxx_std_20)
endif()
