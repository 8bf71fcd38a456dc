#pragma once

#include "server/src/connection_table.hpp"
#include "server/src/reply_cache.hpp"
#include "transport/ledger/ledger.hpp"
#include "transport/rpc/pipe_share.hpp"
#include "transport/rpc/service_table.hpp"

#include <rpcrdma/server_options.hpp>

namespace rpcrdma::detail {

/// What all loops of a server share.
struct server_state {
    explicit server_state(const server_options& chosen);

    /// Adds what no single loop knows, once all have added their connections.
    void complete(snapshot& seen) const;

    server_options options;
    std::shared_ptr<ledger> held;
    std::shared_ptr<reply_cache> cache;
    std::shared_ptr<pipe_count> pipes = std::make_shared<pipe_count>(0);
    connection_table slots;
    service_table services;
    std::atomic<std::uint64_t> connections_made = 0;
    std::size_t clients_dispatched = 0;  ///< Only the first loop uses this.
};

}  // namespace rpcrdma::detail
