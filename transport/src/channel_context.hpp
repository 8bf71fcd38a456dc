#pragma once

#include "transport/src/loop.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>
#include <rpcrdma/statistics.hpp>

namespace rpcrdma::detail {

class fetch_budget;

enum class link_role : std::uint8_t { client, server };

/// What the channels of one client, or of one loop of a server, have in common. It outlives them.
struct channel_context {
    loop& home;
    connection_options options;
    /// For the encoders of calls or replies, and for Read chunks to land in.
    xdr::pool memory;
    /// Of the channels that have closed.
    counters ended = {};
    /// The connections that are polling.
    std::size_t pollers = 0;

    // Of a client.
    bool write_pad = true;
    bool all_chunk_forms = false;

    // Of a server.
    std::size_t max_fetch_bytes = 0;
    fetch_budget* fetched = nullptr;
    chunk_placer place_chunk = {};
};

}  // namespace rpcrdma::detail
