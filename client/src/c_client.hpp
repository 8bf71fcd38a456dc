#pragma once

#include "client/src/client_core.hpp"
#include "transport/c_api/handles.hpp"
#include "transport/c_api/options.hpp"

#include <unordered_map>

struct rpcrdma_client {
    using call_table = std::unordered_map<std::uint64_t, rpcrdma::detail::call_canceller>;

    /// Throws std::system_error.
    rpcrdma_client(const rpcrdma_loop& loop, const char* url, std::uint32_t program, std::uint32_t version,
                   const rpcrdma_options* options);
    rpcrdma_client(const rpcrdma_client&) = delete;
    rpcrdma_client& operator=(const rpcrdma_client&) = delete;
    ~rpcrdma_client() { core->close(); }

    std::shared_ptr<rpcrdma::detail::client_core> core;
    /// The calls that can be cancelled. They may end after the handle has.
    std::shared_ptr<call_table> cancellable = std::make_shared<call_table>();
    std::uint64_t last_call = 0;
};
