#pragma once

#include "transport/loop/basic_loop.hpp"
#include "transport/loop/helper_thread.hpp"
#include "transport/loop/poll_set.hpp"

#include <atomic>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

namespace rpcrdma::detail {

/// A loop that its owner runs, or that another loop watches through one descriptor. One thread uses it at a time.
/// It opens its descriptors when it first needs them, so until then each side of a fork() gets a loop of its own.
/// Functions that open them throw std::system_error.
class epoll_loop final : public basic_loop {
public:
    epoll_loop();
    ~epoll_loop() override;

    [[nodiscard]] std::unique_ptr<watch> make_watch(int descriptor, std::function<void(readiness)> on_ready) override;
    void post(std::function<void()> work) override;
    void run_blocking(std::function<void()> work, std::function<void()> done) override;

    /// Returns a descriptor that is readable whenever run() has something to do.
    [[nodiscard]] int descriptor();
    /// Waits for at most `timeout_ms`, or without limit if it is negative, and does a bounded amount of work.
    void run(int timeout_ms);
    /// Runs `callback` as a turn, and then what it has asked for, with no look at the descriptors.
    template <class Callback>
    void run_inside(const Callback& callback) {
        const run_scope inside{*this};
        enter(callback);
        run_requested_turn();
    }
    /// Runs the tasks and posts that closed clients and servers have left, without waiting.
    void finish();
    /// Lets go of the kernel's objects, which a fork() may have shared with a process that still uses them. After this
    /// the loop is good only for closing its clients and servers, and for finish().
    void disown() noexcept;

    [[nodiscard]] bool runs_here() const noexcept override {
        return runner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
    }

private:
    /// While it lasts, the loop belongs to this thread.
    class run_scope {
    public:
        explicit run_scope(epoll_loop& event_loop) noexcept;
        run_scope(const run_scope&) = delete;
        run_scope& operator=(const run_scope&) = delete;
        ~run_scope();

    private:
        epoll_loop& loop_;
    };

    void request_turn() noexcept override;
    void set_clock(std::optional<time_point> when) noexcept override;

    void open();
    void watch_flag(int flag, void (epoll_loop::*on_set)());
    void close_descriptors() noexcept;
    void close_flags() noexcept;
    void on_clock();
    void run_requested_turn();
    void announce_turn() noexcept;
    void run_posted();
    void arm_clock(time_point when) noexcept;

    std::optional<poll_set> poller_;
    std::vector<std::unique_ptr<watch>> flag_watches_;
    int clock_ = -1;
    int turn_flag_ = -1;
    int post_flag_ = -1;  // The mutex guards it until it is open.

    std::atomic<std::thread::id> runner_;
    /// Another loop waits for the descriptor, so a requested turn has to show on it.
    bool nested_ = false;
    bool turn_requested_ = false;
    bool turn_announced_ = false;
    time_point clock_due_ = time_point::max();

    std::mutex mutex_;
    std::list<std::function<void()>> posted_;
    std::optional<helper_thread> helper_;
};

}  // namespace rpcrdma::detail
