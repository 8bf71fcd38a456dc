#pragma once

#include "server/src/server_core.hpp"

namespace conform::clients {

/// MOUNT (RFC 1813, appendix I), which gives the root of nfs_tree for any path. Clients call it over TCP (RFC 8267,
/// section 5.1) and nothing about it is judged, so the library serves it.
class mount_server {
public:
    /// Throws std::system_error if it cannot listen.
    mount_server(const std::shared_ptr<rpcrdma::detail::loop>& event_loop, const rpcrdma::detail::providers& devices,
                 const rpcrdma::address& local);

    [[nodiscard]] std::uint16_t port() const noexcept { return port_; }

private:
    rpcrdma::detail::server_core server_;
    std::uint16_t port_ = 0;
};

}  // namespace conform::clients
