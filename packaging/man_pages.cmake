# The programs' man pages are their pages of the manual.

find_program(RPCRDMA_LOWDOWN lowdown)
if(NOT RPCRDMA_LOWDOWN)
    message(STATUS "lowdown is not installed, so there are no man pages")
    return()
endif()

function(rpcrdma_man_page name section source summary)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/docs/)
    set(page ${made}/${name}.${section}.gz)
    add_custom_command(OUTPUT ${page} VERBATIM
        COMMAND ${here}/man-page ${RPCRDMA_LOWDOWN} ${PROJECT_SOURCE_DIR}/docs/${source} ${page} ${summary}
            "rpcrdma ${PROJECT_VERSION}" ${ARGN}
        DEPENDS ${here}/man-page ${PROJECT_SOURCE_DIR}/docs/${source} ${ARGN})
    add_custom_target(${name}_man_page ALL DEPENDS ${page})
    add_dependencies(tools ${name}_man_page)
    install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section} COMPONENT tools)
endfunction()

rpcrdma_man_page(rpcping 1 rpcping.md "time RPC calls over RDMA" servers.md)
rpcrdma_man_page(rpcrdma-conform 1 conformance.md "check an RPC-over-RDMA server or client against the RFCs"
    conformance-clients.md)
rpcrdma_man_page(rpcrdma-nfsd 8 nfsd.md "serve a directory by NFSv3 over RDMA" servers.md)
rpcrdma_man_page(rpcrdma-gateway 8 gateway.md "put RDMA in front of an NFS server" servers.md)
