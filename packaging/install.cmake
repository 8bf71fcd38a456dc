# What `cmake --install` installs, in the components runtime, development and tools.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(here ${CMAKE_CURRENT_LIST_DIR})
set(made ${PROJECT_BINARY_DIR}/packaging)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rpcrdma)

install(TARGETS rpcrdma_shared rpcrdma_static EXPORT rpcrdma
    LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(layer ${rpcrdma_layers})
    install(DIRECTORY ${layer}/include/ TYPE INCLUDE COMPONENT development)
endforeach()
install(FILES README.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT development)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS COMPONENT development)

# find_package()
configure_package_config_file(${here}/rpcrdma-config.cmake.in ${made}/rpcrdma-config.cmake
    INSTALL_DESTINATION ${cmake_folder})
write_basic_package_version_file(${made}/rpcrdma-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT rpcrdma NAMESPACE rpcrdma:: FILE libraries.cmake DESTINATION ${cmake_folder} COMPONENT development)
install(FILES ${made}/rpcrdma-config.cmake ${made}/rpcrdma-config-version.cmake ${here}/apis.cmake
    DESTINATION ${cmake_folder} COMPONENT development)

# pkg-config. Its paths start from the file's own, so that they hold under any prefix.
foreach(folder LIBDIR INCLUDEDIR)
    file(RELATIVE_PATH to_${folder} ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_${folder}})
endforeach()
list(JOIN rpcrdma_verbs_LDFLAGS " " verbs_flags)
list(JOIN rpcrdma_gssapi_LDFLAGS " " kerberos_flags)
foreach(name rpcrdma rpcrdma-tirpc)
    configure_file(${here}/${name}.pc.in ${made}/${name}.pc @ONLY)
    install(FILES ${made}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
endforeach()

if(RPCRDMA_BUILD_TOOLS)
    install(TARGETS rpcping rpcrdma-nfsd rpcrdma-gateway rpcrdma-conform COMPONENT tools)
    foreach(name rpcrdma-nfsd rpcrdma-gateway)
        configure_file(${here}/${name}.service.in ${made}/${name}.service @ONLY)
        install(FILES ${made}/${name}.service DESTINATION lib/systemd/system COMPONENT tools)
    endforeach()
    include(${here}/man_pages.cmake)
endif()

if(PROJECT_IS_TOP_LEVEL)
    include(${here}/debian.cmake)
endif()
