#pragma once

#include "client/src/client_core.hpp"
#include "transport/c_api/handles.hpp"
#include "transport/c_api/options.hpp"

struct rpcrdma_client {
    /// Throws std::system_error.
    rpcrdma_client(const rpcrdma_loop& loop, const char* url, std::uint32_t program, std::uint32_t version,
                   const rpcrdma_options* options);
    rpcrdma_client(const rpcrdma_client&) = delete;
    rpcrdma_client& operator=(const rpcrdma_client&) = delete;
    ~rpcrdma_client() { core->close(); }

    std::shared_ptr<rpcrdma::detail::client_core> core;
};
