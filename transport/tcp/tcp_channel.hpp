#pragma once
/// RPC over TCP, with record marking (RFC 5531, section 11). `credits` limits the calls in flight here too, but each
/// side keeps its own limit to itself.

#include "transport/net/tcp_socket.hpp"
#include "transport/rpc/channel.hpp"
#include "transport/rpc/channel_context.hpp"

namespace rpcrdma::detail {

/// `preamble` is sent before any record, and must outlive the channel. Failures come through `events`.
std::unique_ptr<channel> connect_tcp(channel_context& context, channel::observer& events, const socket_address& server,
                                     const tcp_origin& from, std::span<const std::byte> preamble);
std::unique_ptr<channel> accept_tcp(channel_context& context, channel::observer& events, tcp_socket client,
                                    const std::shared_ptr<account>& charged);

}  // namespace rpcrdma::detail
