#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace gateway {

/// Counts the connections to the server that have failed since it last answered anyone. Linux's client connects again
/// the moment that it is closed, so each further failure keeps its client waiting longer. It is safe to use from any
/// thread.
class outage {
public:
    /// Returns how long to wait before closing the client's connection. That is zero only for the first failure.
    [[nodiscard]] std::chrono::milliseconds on_failure() noexcept {
        const std::uint64_t before = failures_++;
        return before == 0 ? std::chrono::milliseconds{} : first_pause * (1U << std::min(before - 1, max_doublings));
    }
    /// Returns whether the reply has ended an outage, which is more than one failure.
    [[nodiscard]] bool on_reply() noexcept {
        return failures_.load(std::memory_order_relaxed) > 0 && failures_.exchange(0) > 1;
    }

private:
    static constexpr std::chrono::milliseconds first_pause{100};
    static constexpr std::uint64_t max_doublings = 5;

    std::atomic<std::uint64_t> failures_ = 0;
};

}  // namespace gateway
