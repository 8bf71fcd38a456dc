#pragma once

#include "transport/provider/provider.hpp"

namespace rpcrdma::sim {

/// What kind of card a provider plays. The defaults are those of a RoCE card that registers an MR for each call.
struct device_profile {
    detail::capabilities capabilities{
        .device = "sim0",
        .max_queue_depth = 16384,
        .max_completions = 65536,
        .registration = {.revokes_at_once = true},
        .sends_invalidation = true,
    };
    detail::run_limits limits{};
    /// The most SGEs that it grants for one Send or Write.
    std::uint32_t gather_depth = detail::max_gather_depth;
    /// create_queues() fails if it is asked for more.
    std::uint32_t max_inline_bytes = 512;
    /// The inline size that it grants whatever was asked. If empty, it grants what was asked.
    std::optional<std::uint32_t> granted_inline_bytes{};
    /// A connection has the smaller of its two ends' Read depths.
    std::uint32_t read_depth = 16;
    /// The peer's private data comes padded with zeros, as on InfiniBand: to 56 bytes on a server, 196 on a client.
    bool pads_private_data = true;
    /// The one-way latency from this device to any other.
    detail::duration latency = std::chrono::microseconds{5};
    /// A Send completes many round trips after it was delivered, and so after any prompt answer has been received.
    bool late_send_completions = false;
    /// It grants a shared receive queue, which never runs dry.
    bool shares_receives = true;
    /// The address from which it connects. If empty, that is the server's own.
    std::string host = {};
};

}  // namespace rpcrdma::sim
