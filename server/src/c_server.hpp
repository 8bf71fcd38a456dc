#pragma once

#include "server/src/server_core.hpp"
#include "transport/c_api/handles.hpp"
#include "transport/c_api/options.hpp"

/// The C API's server handle. Its functions throw std::system_error.
struct rpcrdma_server {
    rpcrdma_server(std::span<rpcrdma_loop* const> loops, const rpcrdma_options* options);

    /// Listens, and returns the first address that was bound.
    rpcrdma::address listen(const char* url);

    std::optional<rpcrdma::detail::server_core> core;
};
