#pragma once

#include "transport/loop/loop.hpp"

#include <sys/epoll.h>

#include <array>
#include <span>

namespace rpcrdma::detail {

/// An epoll instance, and watches in it whose waits cost no system call.
class poll_set {
public:
    /// Throws std::system_error.
    poll_set();
    poll_set(const poll_set&) = delete;
    poll_set& operator=(const poll_set&) = delete;
    ~poll_set();

    /// It is readable whenever run() has a watch to call.
    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
    /// The set must outlive the watch. `on_ready` has yet to enter its loop.
    [[nodiscard]] std::unique_ptr<watch> make_watch(int descriptor, std::function<void(readiness)> on_ready);
    /// Waits for at most `timeout_ms`, or without limit if it is negative, and calls a batch of the watches that are
    /// ready. After an exception, the next batch has the rest.
    void run(int timeout_ms);
    /// Closes the descriptor, so that watches which end leave the set as it is. Nothing can be waited for afterwards.
    void disown() noexcept;

private:
    class member;

    int descriptor_;
    std::array<epoll_event, 128> batch_{};
    /// A watch that ends takes itself out of this part of the batch.
    std::span<epoll_event> due_;
};

}  // namespace rpcrdma::detail
