#pragma once

#include "transport/loop/idle_timer.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/statistics.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail {

class latency_table;

enum class link_role : std::uint8_t { client, server };

/// What the channels of one client, or of one loop of a server, have in common. It outlives them.
struct channel_context {
    /// Gives the system back what `memory` does not need, from now until stop_trimming().
    void start_trimming() {
        if (!trimmer) {
            trimmer = std::make_unique<idle_timer>(event_loop, [this](bool) { return memory.trim(); });
        }
    }
    /// A timer that is set keeps the loop running.
    void stop_trimming() noexcept { trimmer.reset(); }
    /// Call this about once a second while `memory` is in use.
    void note_use() const noexcept {
        if (trimmer) { trimmer->note(); }
    }

    loop& event_loop;
    connection_options options;
    /// Calls and replies are encoded into this pool, and Read chunks land in it.
    xdr::pool memory;
    /// The counters of the channels that have closed.
    counters ended = {};
    /// How many connections are polling.
    std::size_t pollers = 0;
    /// This is null unless latencies are measured.
    latency_table* latencies = nullptr;
    std::unique_ptr<idle_timer> trimmer = {};
};

}  // namespace rpcrdma::detail
