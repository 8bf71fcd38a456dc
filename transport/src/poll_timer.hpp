#pragma once

#include "transport/src/loop.hpp"

#include <utility>

namespace rpcrdma::detail {

/// Decides when a connection that polls has been idle for long enough to sleep.
class poll_timer {
public:
    poll_timer(const loop& home, duration busy_poll) noexcept : home_{home}, busy_poll_{busy_poll} {}

    void note(bool activity) noexcept { active_ = active_ || activity; }
    [[nodiscard]] bool keeps_polling() noexcept {
        if (busy_poll_ == duration::zero()) { return false; }
        const time_point now = home_.now();
        if (std::exchange(active_, false)) { last_active_ = now; }
        return now - last_active_ < busy_poll_;
    }

private:
    const loop& home_;
    duration busy_poll_;
    bool active_ = false;
    time_point last_active_;
};

}  // namespace rpcrdma::detail
