#pragma once

#include "transport/loop/loop.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/statistics.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail {

enum class link_role : std::uint8_t { client, server };

/// What the channels of one client, or of one loop of a server, have in common. It outlives them.
struct channel_context {
    loop& event_loop;
    connection_options options;
    /// Calls and replies are encoded into this pool, and Read chunks land in it.
    xdr::pool memory;
    /// The counters of the channels that have closed.
    counters ended = {};
    /// How many connections are polling.
    std::size_t pollers = 0;
};

}  // namespace rpcrdma::detail
