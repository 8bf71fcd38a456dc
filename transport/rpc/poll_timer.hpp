#pragma once

#include "transport/rpc/channel_context.hpp"

namespace rpcrdma::detail {

/// Decides whether a connection polls: while it has not been idle for long, and it has one of its loop's poll slots.
/// The others wait for events, which the loop sees at once while it spins, so a turn does not grow with their number.
class poll_timer {
public:
    poll_timer(channel_context& context, transport kind) noexcept
        : context_{context}, slots_{kind == transport::verbs ? device_poll_slots : socket_poll_slots} {}
    poll_timer(const poll_timer&) = delete;
    poll_timer& operator=(const poll_timer&) = delete;
    ~poll_timer() { release_slot(); }

    void note(bool activity) noexcept { active_ = active_ || activity; }

    [[nodiscard]] bool is_polling() const noexcept { return has_slot_; }
    [[nodiscard]] bool keeps_polling() noexcept {
        const duration busy_poll = context_.options.busy_poll;
        if (busy_poll == duration::zero() || (!has_slot_ && context_.pollers >= slots_)) { return false; }
        const time_point now = context_.event_loop.now();
        if (active_) { last_active_ = now; }
        active_ = false;
        if (now - last_active_ >= busy_poll) {
            release_slot();
        } else if (!has_slot_) {
            has_slot_ = true;
            ++context_.pollers;
        }
        return has_slot_;
    }

private:
    /// Polling a socket is a system call, and polling a completion queue is a look at memory.
    static constexpr std::size_t socket_poll_slots = 4;
    static constexpr std::size_t device_poll_slots = 64;

    void release_slot() noexcept {
        if (has_slot_) { --context_.pollers; }
        has_slot_ = false;
    }

    channel_context& context_;
    std::size_t slots_;
    bool has_slot_ = false;
    bool active_ = false;
    time_point last_active_;
};

}  // namespace rpcrdma::detail
