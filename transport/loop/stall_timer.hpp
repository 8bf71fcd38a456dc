#pragma once

#include "transport/loop/loop.hpp"

#include <cstdint>
#include <optional>
#include <utility>

namespace rpcrdma::detail {

/// Notices a peer that we wait for and that makes no progress, after between one and two times the limit.
/// It is set at most once in that time, so a busy connection pays only for note().
class stall_timer {
public:
    stall_timer(loop& event_loop, duration limit, std::function<void()> on_stall)
        : loop_{event_loop}, limit_{limit}, timer_{event_loop.make_timer([this, on_stall = std::move(on_stall)] {
              const bool stalled = waiting_ && seen_ == progress_;
              seen_.reset();
              if (stalled) {
                  on_stall();
              } else {
                  note(waiting_, progress_);
              }
          })} {}
    stall_timer(const stall_timer&) = delete;
    stall_timer& operator=(const stall_timer&) = delete;

    /// Records the state after each change. `progress` counts up whenever the peer does something that we wait for.
    void note(bool waiting, std::uint64_t progress) noexcept {
        waiting_ = waiting;
        progress_ = progress;
        if (waiting && !seen_) {
            timer_->set(loop_.now() + limit_);
            seen_ = progress;
        }
    }
    /// Returns the progress so far, or nothing if we do not wait for the peer.
    [[nodiscard]] std::optional<std::uint64_t> awaited() const noexcept {
        return waiting_ ? std::optional{progress_} : std::nullopt;
    }
    void cancel() noexcept { timer_->cancel(); }

private:
    loop& loop_;
    duration limit_;
    bool waiting_ = false;
    std::uint64_t progress_ = 0;
    std::optional<std::uint64_t> seen_;  // The progress when the timer was set. It is empty while the timer is not.
    std::unique_ptr<timer> timer_;
};

}  // namespace rpcrdma::detail
