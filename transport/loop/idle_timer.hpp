#pragma once

#include "transport/loop/loop.hpp"

#include <utility>

namespace rpcrdma::detail {

/// Ticks each second while something is in use and once more afterwards, so that it can give back what it no longer
/// needs. What is busy pays only for note(), and what is idle pays nothing.
class idle_timer {
public:
    /// `on_tick` learns whether note() came since the last tick, and returns whether it wants another anyway. It does
    /// not throw.
    idle_timer(loop& event_loop, std::function<bool(bool was_used)> on_tick)
        : loop_{event_loop}, timer_{event_loop.make_timer([this, on_tick = std::move(on_tick)] {
              const bool was_used = std::exchange(is_used_, false);
              const bool wants_more = on_tick(was_used);
              is_set_ = false;
              if (was_used || wants_more || is_used_) { set(); }
          })} {}
    idle_timer(const idle_timer&) = delete;
    idle_timer& operator=(const idle_timer&) = delete;

    void note() noexcept {
        is_used_ = true;
        if (!is_set_) [[unlikely]] { set(); }
    }
    /// No tick comes after this.
    void stop() noexcept {
        is_stopped_ = true;
        timer_->cancel();
    }

private:
    void set() noexcept {
        is_set_ = true;
        if (!is_stopped_) { timer_->set(loop_.now() + std::chrono::seconds{1}); }
    }

    loop& loop_;
    bool is_used_ = false;
    bool is_set_ = false;
    bool is_stopped_ = false;
    std::unique_ptr<timer> timer_;
};

}  // namespace rpcrdma::detail
