#pragma once

#include "outbox.hpp"
#include "sightings.hpp"

#include <rpcrdma/options.hpp>

namespace nfsd {

/// What a network thread keeps for the length of a turn. Only that thread uses it.
class network_thread {
public:
    /// Runs a function on this thread, after its turn.
    using poster = std::function<void(std::function<void()>)>;

    network_thread(poster post, const rpcrdma::log_sink& sink) noexcept : log{sink}, post_{std::move(post)} {}

    /// Call this after using `for_disk` or `seen`.
    void end_turn_soon() noexcept {
        if (is_ending_) { return; }
        is_ending_ = attempt([this] { post_([this] { end_turn(); }); });
        if (!is_ending_) { end_turn(); }
    }

    outbox for_disk;
    sightings seen;
    const rpcrdma::log_sink& log;

private:
    void end_turn() noexcept {
        is_ending_ = false;
        seen.clear();
        for_disk.send_all();
    }

    poster post_;
    bool is_ending_ = false;
};

}  // namespace nfsd
