#include "tools/common/server_limits.hpp"

#include <fmt/core.h>

namespace tools {

rpcrdma::server_options options_of(const rpcrdma::connection_options& connection, const server_limits& limits) {
    rpcrdma::connection_options with_room = connection;
    // The library would lower a --max-held-bytes that is above its default to the size of the pools.
    if (limits.max_held_bytes > server_limits{}.max_held_bytes) {
        with_room.max_pool_bytes = std::max(connection.max_pool_bytes, limits.max_held_bytes);
    }
    return {.connection = with_room,
            .max_connections = limits.max_connections,
            .max_fetched_bytes = limits.max_fetched_bytes,
            .max_held_bytes = limits.max_held_bytes,
            .max_unsent_bytes = limits.max_unsent_bytes,
            .shared_receives = limits.shared_receives};
}

rpcrdma::server_options options_of(const rpcrdma::connection_options& connection, const server_limits& limits,
                                   const allow_list& allowed, const std::optional<allow_list>& proxies) {
    rpcrdma::server_options options = options_of(connection, limits);
    options.admit = [allowed, proxies, log = connection.log](const rpcrdma::connection_info& client) {
        const std::string_view host = client.remote.host;
        if (allowed.allows(host)) { return true; }
        if (log && proxies && proxies->allows(host)) {
            log(rpcrdma::log_level::warning,
                fmt::format("refused a connection from the proxy {}, which named no client; have it send "
                            "the PROXY protocol, as rpcrdma-gateway does with --proxy-protocol",
                            host));
        } else if (log && !host.empty()) {
            log(rpcrdma::log_level::warning, fmt::format("refused a connection from {}; to serve it, add --allow {}",
                                                         host, host.substr(0, host.find('%'))));
        }
        return false;
    };
    return options;
}

}  // namespace tools
