#pragma once

#include "server/src/server_core.hpp"
#include "transport/c_api/handles.hpp"
#include "transport/c_api/options.hpp"

/// The C API's server handle. Its functions throw std::system_error.
struct rpcrdma_server {
    rpcrdma_server(std::span<rpcrdma_loop* const> given, const rpcrdma_options* options);

    /// Listens, and returns the first address that was bound.
    rpcrdma::address listen(const char* url);
    rpcrdma::address listen_on(int descriptor, const char* transport);

    std::vector<rpcrdma_loop*> loops;
    std::optional<rpcrdma::detail::server_core> core;
    bool uses_device = false;

private:
    rpcrdma::address first_of(const rpcrdma::result<std::vector<rpcrdma::address>>& bound, const char* about);
};
