#pragma once

#include "tools/common/allow_list.hpp"

#include <rpcrdma/server_options.hpp>

#include <chrono>

namespace tools {

/// What an administrator can set on each of the servers, beside the options of its connections.
struct server_limits {
    std::size_t max_connections = 16384;
    std::size_t max_held_bytes = rpcrdma::server_options{}.max_held_bytes;
    std::size_t max_unsent_bytes = rpcrdma::server_options{}.max_unsent_bytes;
    std::uint32_t shared_receives = 0;
    std::size_t max_fetched_bytes = rpcrdma::server_options{}.max_fetched_bytes;
    /// The time from SIGTERM until the process is gone.
    std::chrono::milliseconds shutdown_timeout{5000};

    /// The part of that in which replies may still leave. The rest is for closing.
    [[nodiscard]] std::chrono::milliseconds grace() const noexcept { return shutdown_timeout * 4 / 5; }
};

/// The options of a server that admits everyone.
rpcrdma::server_options options_of(const rpcrdma::connection_options& connection, const server_limits& limits);

/// The options of a server that logs and refuses the clients that `allowed` does not have.
rpcrdma::server_options options_of(const rpcrdma::connection_options& connection, const server_limits& limits,
                                   const allow_list& allowed, const std::optional<allow_list>& proxies = {});

}  // namespace tools
