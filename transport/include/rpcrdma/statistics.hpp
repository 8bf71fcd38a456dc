#pragma once
/// What a client or server has done. These are plain values, for any thread.

#include <rpcrdma/connection_info.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace rpcrdma {

/// Each counter only grows. Calls and replies count in both directions, so callbacks are among them.
struct counters {
    /// Connections that opened, and those of a client's that took the place of a lost one.
    std::uint64_t connections = 0;
    std::uint64_t reconnects = 0;

    /// Calls, in all and by how they travelled; on `tcp` all count as inline. A long call is one in a position-zero
    /// Read chunk. A call that is sent again counts again.
    std::uint64_t calls = 0;
    std::uint64_t inline_calls = 0;
    std::uint64_t read_chunk_calls = 0;
    std::uint64_t long_calls = 0;
    /// Replies, by how they travelled. A long reply is one in a Reply chunk.
    std::uint64_t inline_replies = 0;
    std::uint64_t write_chunk_replies = 0;
    std::uint64_t long_replies = 0;
    /// Messages that were dropped or refused.
    std::uint64_t bad_messages = 0;

    /// The sizes of the chunks that calls offered. The pad segment of a Write chunk counts as its own 4 bytes.
    std::uint64_t read_chunk_bytes = 0;
    std::uint64_t write_chunk_bytes = 0;
    std::uint64_t reply_chunk_bytes = 0;
    /// What replies put into Write and Reply chunks.
    std::uint64_t written_bytes = 0;
    /// Bulk data that was copied because the device could not take it where it lay.
    std::uint64_t copied_bytes = 0;

    /// Segments that a client registered for its server, and who invalidated them. A server counts those that it
    /// invalidated.
    std::uint64_t registrations = 0;
    std::uint64_t remote_invalidations = 0;
    std::uint64_t local_invalidations = 0;

    /// Calls that waited because the peer had granted no more, and because all our own `credits` were in use.
    std::uint64_t credit_waits = 0;
    std::uint64_t slot_waits = 0;
    /// Work requests that waited for a place in the send queue.
    std::uint64_t send_context_waits = 0;
    /// Calls and replies that waited for memory, or for a limit on it.
    std::uint64_t memory_waits = 0;

    /// Each post hands the device a batch.
    std::uint64_t send_posts = 0;
    std::uint64_t receive_posts = 0;
    std::uint64_t signaled_requests = 0;
    std::uint64_t inline_data_sends = 0;

    /// The devices' asynchronous events, such as a port that goes down. They count in a snapshot's total alone.
    std::uint64_t device_events = 0;
};

RPCRDMA_API counters& operator+=(counters& sum, const counters& more) noexcept;

struct connection_snapshot {
    /// The value of peer::id().
    std::uint64_t id = 0;
    connection_info info = {};
    counters counts = {};
};

/// The bytes that a server holds for its clients now, by use. Less than 32 KiB of one connection's is left out.
struct memory_gauges {
    /// Receives, and on `tcp` the small calls that would lie in them.
    std::uint64_t receives = 0;
    /// Read chunks and large records, until their calls are answered.
    std::uint64_t calls = 0;
    /// What request::reserve() has taken.
    std::uint64_t reserved = 0;
    /// Replies that have not left.
    std::uint64_t replies = 0;
    std::uint64_t cached_replies = 0;
};

struct host_snapshot {
    std::string host = {};
    std::uint64_t connections = 0;
    /// The sum over all uses.
    std::uint64_t held_bytes = 0;
};

/// The upper bounds of a latency_histogram's buckets, in microseconds.
inline constexpr std::array<std::uint32_t, 18> latency_bounds_us{
    10,     25,     50,     100,     250,     500,     1000,      2500,      5000,
    10'000, 25'000, 50'000, 100'000, 250'000, 500'000, 1'000'000, 2'500'000, 10'000'000};

/// The times from a call's arrival at its handler until its answer was back on its executor.
struct latency_histogram {
    std::uint32_t program = 0;
    std::uint32_t version = 0;
    std::uint32_t procedure = 0;
    /// Each call counts in the first bucket whose bound it does not pass. The last has no bound.
    std::array<std::uint64_t, latency_bounds_us.size() + 1> buckets = {};
    std::uint64_t total_ns = 0;
};

struct snapshot {
    /// The sum over all connections, closed ones too.
    counters total = {};
    /// What is registered now for pools and arenas, out of connection_options::max_pinned_bytes.
    std::uint64_t pinned_bytes = 0;
    /// The connections that are open.
    std::vector<connection_snapshot> connections = {};
    /// How many they are, even after that list has been cleared.
    std::uint64_t open_connections = 0;

    // Only a server fills in the rest.
    memory_gauges memory = {};
    /// The limit in force: server_options::max_held_bytes, after lowering.
    std::uint64_t max_held_bytes = 0;
    /// The ten hosts that hold most memory, and then the ten others that have most connections.
    std::vector<host_snapshot> hosts = {};
    /// See server_options::measure_latency. Each executor measures the first 256 procedures that it has served.
    std::vector<latency_histogram> latencies = {};
};

/// These return one JSON object on one line, whose keys are the members' names. They and to_prometheus() may throw
/// std::bad_alloc.
RPCRDMA_API std::string to_json(const counters& counts);
RPCRDMA_API std::string to_json(const snapshot& seen);
/// Returns Prometheus's text format, version 0.0.4: the gauges and histograms, `rpcrdma_NAME_total` for each counter,
/// and `rpcrdma_connection_NAME_total` with labels for each of `seen.connections`. Clear those first if they are too
/// many to keep.
RPCRDMA_API std::string to_prometheus(const snapshot& seen);

}  // namespace rpcrdma
