#pragma once

#include "tools/common/allow_list.hpp"
#include "tools/common/server_limits.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/options.hpp>

namespace gateway {

struct settings {
    std::vector<rpcrdma::address> listen = {};
    rpcrdma::address server = {};
    tools::allow_list allowed = {};
    bool reserved_port = false;
    std::optional<rpcrdma::address> metrics = {};
    std::uint32_t threads = 1;
    /// Toward the clients. Each limit and the log also hold toward the server.
    rpcrdma::connection_options connection = {};
    tools::server_limits limits = {};
    /// See rpcrdma::forwarding.
    bool proxy_protocol = false;
    bool transparent = false;
    /// The address to call the server from, if any.
    std::vector<std::string> sources = {};
};

}  // namespace gateway
