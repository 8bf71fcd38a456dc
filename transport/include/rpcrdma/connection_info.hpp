#pragma once

#include <rpcrdma/address.hpp>

#include <cstdint>
#include <string>
#include <system_error>

namespace rpcrdma {

/// What one connection uses, and what its two sides agreed.
struct connection_info {
    /// The two ends. Their scheme is the provider in use, and never `rdma`.
    address local = {};
    address remote = {};
    /// The device's name, such as "mlx5_0", or "tcp" for `iwarp` and `tcp`.
    std::string device = {};
    /// The largest Send in each direction. Both are 0 on `tcp`.
    std::uint32_t inline_send_bytes = 0;
    std::uint32_t inline_receive_bytes = 0;
    /// Our own limit on calls in flight, after fitting the device.
    std::uint32_t credits = 0;
    /// What the device granted of connection_options::max_inline_data.
    std::uint32_t max_inline_data = 0;
    bool windows = false;
    bool remote_invalidation = false;
    bool crc = false;
    /// Our own limit on calls from the server to the client.
    std::uint32_t reverse_credits = 0;
    /// Why a client of `rdma://` has this connection by `iwarp`. It is no error on loopback, where `verbs` is not
    /// tried.
    std::error_code verbs_failure = {};
    /// The RDMA Reads that we may have in flight. Only a server makes any.
    std::uint32_t read_depth = 0;
};

}  // namespace rpcrdma
