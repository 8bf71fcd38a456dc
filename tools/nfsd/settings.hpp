#pragma once

#include "tools/common/allow_list.hpp"
#include "tools/common/server_limits.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/options.hpp>

#include <string>
#include <vector>

namespace nfsd {

/// The largest WRITE, with its RPC header and its other arguments.
inline constexpr std::uint32_t max_call_bytes = (1 << 20) + (64 << 10);

struct settings {
    std::string directory = {};
    /// If there are none: RDMA and TCP on every address, at their usual ports.
    std::vector<rpcrdma::address> listen = {};
    std::uint16_t mount_port = 20048;
    tools::allow_list allowed = {};
    bool read_only = false;
    bool squashes_root = true;
    bool registers = true;
    std::optional<rpcrdma::address> metrics = {};
    std::uint32_t threads = 1;
    /// For each of the three kinds of work.
    std::uint32_t disk_threads = 8;
    /// Files whose place is kept in memory.
    std::uint32_t max_remembered = 1'000'000;
    rpcrdma::connection_options connection = {.max_message_bytes = max_call_bytes};
    /// See can_act_as_others().
    bool acts_as_others = false;
    tools::server_limits limits = {};
    /// For mounts and the like, which are logged at `info`. The connections' log prints only warnings and errors.
    rpcrdma::log_sink notices = {};
    /// These clients are among the allowed ones, and may change nothing.
    std::optional<tools::allow_list> read_only_clients = {};
    /// The hosts that may name a client by PROXY protocol.
    std::optional<tools::allow_list> proxies = {};
    rpcrdma::server_security security = {};
};

}  // namespace nfsd
