# The .deb files, which `./dev package` makes with CPack.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The rpcrdma developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME librpcrdma1)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "The shared library.")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_RECOMMENDS ibverbs-providers)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME librpcrdma-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The headers, the static library and the manual.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "librpcrdma1 (= ${PROJECT_VERSION}), libtirpc-dev")
# Only C++ needs Boost, and only the static library needs the others.
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_RECOMMENDS "libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SUGGESTS "libfmt-dev, libisal-dev, libkrb5-dev, libibverbs-dev, librdmacm-dev")

set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME rpcrdma-tools)
set(CPACK_DEBIAN_TOOLS_PACKAGE_SECTION net)
set(CPACK_DEBIAN_TOOLS_DESCRIPTION "rpcping, an NFS server, a gateway and a conformance checker.")
set(CPACK_DEBIAN_TOOLS_PACKAGE_RECOMMENDS ibverbs-providers)

include(CPack)
