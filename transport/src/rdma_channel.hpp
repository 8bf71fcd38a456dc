#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/channel_context.hpp"
#include "transport/src/provider.hpp"

namespace rpcrdma::detail {

/// RPC-over-RDMA version 1 on a provider of that `kind`. Failures come through `events`.
std::unique_ptr<channel> connect_rdma(channel_context& context, channel::observer& events, transport kind,
                                      provider& device, const socket_address& server);
std::unique_ptr<channel> accept_rdma(channel_context& context, channel::observer& events, transport kind,
                                     offer& client);

}  // namespace rpcrdma::detail
