#pragma once

#include "transport/loop/loop.hpp"

#include <mutex>

namespace rpcrdma::detail {

/// The bytes of Read chunks that a whole server holds, from their fetch until their call is answered. Connections
/// wait for it in turn, so a large call is not starved by smaller ones. Safe to use from any thread.
class fetch_budget {
public:
    /// One connection's place in the queue.
    struct claimant : boost::intrusive::list_base_hook<> {
        /// Wakes the connection when it reaches the head of the queue, and there whenever bytes are released.
        std::unique_ptr<wakeup> on_turn;
    };

    explicit fetch_budget(std::size_t limit_bytes) noexcept : limit_bytes_{limit_bytes} {}

    /// Returns false, and puts `who` in the queue, if the bytes are not to be had yet. More than the limit can be taken
    /// when nothing else is.
    [[nodiscard]] bool take(claimant& who, std::size_t bytes) noexcept {
        const std::lock_guard lock{mutex_};
        const bool is_first = queue_.empty() || &queue_.front() == &who;
        if (!is_first || (taken_bytes_ > 0 && taken_bytes_ + bytes > limit_bytes_)) {
            if (!who.is_linked()) { queue_.push_back(who); }
            return false;
        }
        taken_bytes_ += bytes;
        return true;
    }

    /// Undoes take() for a connection that found no memory. That stays first, so that what comes back is kept for it.
    /// Returns whether anyone holds bytes.
    bool put_back(claimant& who, std::size_t bytes) noexcept {
        const std::lock_guard lock{mutex_};
        taken_bytes_ -= bytes;
        if (!who.is_linked()) { queue_.push_front(who); }
        return taken_bytes_ > 0;
    }

    void leave(claimant& who) noexcept {
        const std::lock_guard lock{mutex_};
        if (!who.is_linked()) { return; }
        queue_.erase(queue_.iterator_to(who));
        wake_first();
    }

    void give_back(std::size_t bytes) noexcept {
        const std::lock_guard lock{mutex_};
        taken_bytes_ -= bytes;
        wake_first();
    }

private:
    void wake_first() noexcept {
        if (!queue_.empty()) { queue_.front().on_turn->signal(); }
    }

    std::size_t limit_bytes_;
    std::mutex mutex_;
    std::size_t taken_bytes_ = 0;
    boost::intrusive::list<claimant> queue_;
};

}  // namespace rpcrdma::detail
