#pragma once

#include "transport/loop/idle_timer.hpp"
#include "transport/rpc/pipe_share.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/statistics.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail {

class latency_table;

enum class link_role : std::uint8_t { client, server };

/// A client that took all its replies in one turn would send all its next calls at once, and the two sides would work
/// by turns. So one that polls takes a little more than half, unless they are too few to be worth a second system call.
constexpr std::size_t replies_per_turn(std::size_t in_flight) noexcept {
    constexpr std::size_t min_replies = 16;
    return std::max(in_flight * 5 / 8, min_replies);
}
/// For the same reason, a server sends what it has once its replies come to this much, which fills a socket buffer.
inline constexpr std::size_t early_send_bytes = 60 * 1024;

/// Makes a pool for calls, replies and chunks.
inline xdr::pool make_pool(const connection_options& options, xdr::pool_options shape = {}) {
    shape.max_bytes = options.max_pool_bytes;
    shape.huge_pages = options.fabric.huge_pages;
    return xdr::pool{shape};
}

/// What the channels of one client, or of one loop of a server, have in common. It outlives them.
struct channel_context {
    /// Gives the system back what `memory` does not need, from now until stop_trimming().
    void start_trimming() {
        if (!trimmer) {
            trimmer = std::make_unique<idle_timer>(event_loop, [this, busy_ticks = 0U](bool was_used) mutable {
                // A load comes and goes, and mapping its memory again each second would cost more than keeping it.
                constexpr unsigned busy_ticks_per_trim = 10;
                busy_ticks = was_used ? (busy_ticks + 1) % busy_ticks_per_trim : 0;
                if (busy_ticks > 0) { return true; }
                const bool has_idle_blocks = socket_memory && socket_memory->trim();
                return memory.trim() || has_idle_blocks;
            });
        }
    }
    /// A timer that is set keeps the loop running.
    void stop_trimming() noexcept { trimmer.reset(); }
    /// Call this after taking anything from a socket or a CQ.
    void note_input() noexcept { last_input = event_loop.now(); }
    /// Call this about once a second while `memory` is in use.
    void note_use() const noexcept {
        if (trimmer) { trimmer->note(); }
    }

    loop& event_loop;
    connection_options options;
    /// Calls and replies are encoded into this pool, and Read chunks land in it.
    xdr::pool memory;
    /// A server's TCP links read and write small records through blocks that no claim covers. Those come from here,
    /// so that they cannot take what the ledger has promised.
    std::optional<xdr::pool> socket_memory = {};
    /// The counters of the channels that have closed.
    counters ended = {};
    /// Every call that has been delivered had arrived by then.
    time_point last_input = {};
    /// How many connections are polling.
    std::size_t pollers = 0;
    /// This is null unless latencies are measured.
    latency_table* latencies = nullptr;
    std::unique_ptr<idle_timer> trimmer = {};
    std::shared_ptr<pipe_count> pipes = std::make_shared<pipe_count>(0);
    /// See peer::executor_index().
    std::size_t executor_index = 0;
};

}  // namespace rpcrdma::detail
