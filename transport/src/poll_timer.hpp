#pragma once

#include "transport/src/channel_context.hpp"

namespace rpcrdma::detail {

/// Decides whether a connection polls: while it has not been idle for long, and it has one of its loop's seats.
/// The others wait for events, which the loop sees at once while it spins, so a turn does not grow with their number.
class poll_timer {
public:
    poll_timer(channel_context& context, transport kind) noexcept
        : context_{context}, seats_{kind == transport::verbs ? device_seats : socket_seats} {}
    poll_timer(const poll_timer&) = delete;
    poll_timer& operator=(const poll_timer&) = delete;
    ~poll_timer() { stand_up(); }

    void note(bool activity) noexcept { active_ = active_ || activity; }

    [[nodiscard]] bool keeps_polling() noexcept {
        const duration busy_poll = context_.options.busy_poll;
        if (busy_poll == duration::zero() || (!seated_ && context_.pollers >= seats_)) { return false; }
        const time_point now = context_.home.now();
        if (std::exchange(active_, false)) { last_active_ = now; }
        if (now - last_active_ >= busy_poll) {
            stand_up();
        } else if (!std::exchange(seated_, true)) {
            ++context_.pollers;
        }
        return seated_;
    }

private:
    /// Polling a socket is a system call, and polling a completion queue is a look at memory.
    static constexpr std::size_t socket_seats = 4;
    static constexpr std::size_t device_seats = 64;

    void stand_up() noexcept {
        if (std::exchange(seated_, false)) { --context_.pollers; }
    }

    channel_context& context_;
    std::size_t seats_;
    bool seated_ = false;
    bool active_ = false;
    time_point last_active_;
};

}  // namespace rpcrdma::detail
