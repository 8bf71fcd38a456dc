#pragma once

#include "transport/provider/provider.hpp"
#include "transport/rdma/role_options.hpp"
#include "transport/rpc/channel.hpp"
#include "transport/rpc/channel_context.hpp"

namespace rpcrdma::detail {

/// These make a channel of RPC-over-RDMA version 1. Failures come through `events`.
std::unique_ptr<channel> connect_rdma(channel_context& context, channel::observer& events, const approach& by,
                                      provider& device, const rail& ends, const chunk_options& chunks);
std::unique_ptr<channel> accept_rdma(channel_context& context, channel::observer& events, transport kind,
                                     connect_request& client, const server_side& serving);

}  // namespace rpcrdma::detail
