#pragma once

#include <rpcrdma/address.hpp>

#include <cstdint>
#include <string>

namespace rpcrdma {

/// What one connection uses, and what its two sides agreed.
struct connection_info {
    /// Their scheme is the provider in use, and never `rdma`.
    address local = {};
    address remote = {};
    /// Such as "mlx5_0", or "tcp" for `iwarp` and `tcp`.
    std::string device = {};
    /// The largest Send in each direction. 0 on `tcp`.
    std::uint32_t inline_send_bytes = 0;
    std::uint32_t inline_receive_bytes = 0;
    /// Our own limit, after fitting the device.
    std::uint32_t credits = 0;
    /// What the device granted of connection_options::max_inline_data.
    std::uint32_t max_inline_data = 0;
    bool windows = false;
    bool remote_invalidation = false;
    bool crc = false;
    /// Our own limit on calls from the server to the client.
    std::uint32_t reverse_credits = 0;
};

/// Totals over all the connections that a client has had.
struct counters {
    std::uint64_t connections = 0;

    /// Calls, by how they travelled; on `tcp` all count as inline. A long call is one in a position-zero Read chunk.
    std::uint64_t inline_calls = 0;
    std::uint64_t read_chunk_calls = 0;
    std::uint64_t long_calls = 0;
    /// Replies likewise. A long reply is one in a Reply chunk.
    std::uint64_t inline_replies = 0;
    std::uint64_t write_chunk_replies = 0;
    std::uint64_t long_replies = 0;
    /// Messages that were dropped or refused.
    std::uint64_t bad_messages = 0;

    /// Bulk data that was copied because the device could not take it where it lay.
    std::uint64_t copied_bytes = 0;
    /// Segments opened to the peer, and how many of them its replies closed.
    std::uint64_t registrations = 0;
    std::uint64_t remote_invalidations = 0;

    /// Each post hands the device a batch.
    std::uint64_t send_posts = 0;
    std::uint64_t receive_posts = 0;
    std::uint64_t signaled_requests = 0;
    std::uint64_t inline_data_sends = 0;
};

}  // namespace rpcrdma
