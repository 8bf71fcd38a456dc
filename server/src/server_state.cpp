#include "server/src/server_state.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

constexpr std::ptrdiff_t listed_hosts = 10;

/// Sums the entries of each host, and keeps those that hold most.
std::vector<host_snapshot> greatest_of(const std::vector<host_snapshot>& entries) {
    std::map<std::string_view, host_snapshot> sums;
    for (const host_snapshot& each : entries) {
        host_snapshot& sum = sums[each.host];
        sum = {each.host, sum.connections + each.connections, sum.held_bytes + each.held_bytes};
    }
    std::vector<host_snapshot> hosts;
    for (auto& [name, sum] : sums) {
        if (sum.connections + sum.held_bytes > 0) { hosts.push_back(std::move(sum)); }
    }
    const auto by_memory = hosts.begin() + std::min(listed_hosts, std::ssize(hosts));
    const auto by_connections = hosts.begin() + std::min(2 * listed_hosts, std::ssize(hosts));
    std::ranges::partial_sort(hosts, by_memory, std::greater{}, &host_snapshot::held_bytes);
    std::ranges::partial_sort(by_memory, by_connections, hosts.end(), std::greater{}, &host_snapshot::connections);
    hosts.erase(by_connections, hosts.end());
    return hosts;
}

}  // namespace

server_state::server_state(const server_options& chosen)
    : options{chosen},
      held{std::make_shared<ledger>(
          ledger_limits{.held_bytes = std::min(chosen.max_held_bytes, chosen.connection.max_pool_bytes),
                        .fetched_bytes = chosen.max_fetched_bytes,
                        .unsent_bytes = chosen.max_unsent_bytes})},
      cache{std::make_shared<reply_cache>(chosen.reply_cache)},
      slots{chosen.max_connections} {}

void server_state::complete(snapshot& seen) const {
    std::ranges::sort(seen.connections, {}, &connection_snapshot::id);
    seen.open_connections = seen.connections.size();
    held->report(seen);
    cache->report(seen);
    for (const connection_snapshot& each : seen.connections) {
        seen.hosts.push_back({.host = each.info.remote.host, .connections = 1});
    }
    seen.hosts = greatest_of(seen.hosts);
}

}  // namespace rpcrdma::detail
