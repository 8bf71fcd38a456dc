#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/provider.hpp"

#include <rpcrdma/request.hpp>

namespace rpcrdma::detail {

/// What the channels of one client, or of one loop of a server, have in common. It outlives them.
struct channel_context {
    loop& home;
    connection_options options;
    /// For the encoders of calls or replies, and for Read chunks to land in.
    xdr::pool memory;
    counters tally = {};

    // Of a client.
    bool write_pad = true;
    bool all_chunk_forms = false;

    // Of a server.
    std::size_t max_fetch_bytes = 0;
    chunk_placer place_chunk = {};
};

/// RPC-over-RDMA version 1 on a provider of that `kind`. Failures come through `events`.
std::unique_ptr<channel> connect_rdma(channel_context& context, channel::observer& events, transport kind,
                                      provider& device, const socket_address& server);
std::unique_ptr<channel> accept_rdma(channel_context& context, channel::observer& events, transport kind,
                                     offer& client);

}  // namespace rpcrdma::detail
