#pragma once

#include "transport/loop/scratch_blocks.hpp"

#include <boost/intrusive/list.hpp>

#include <chrono>
#include <functional>
#include <memory>

namespace rpcrdma::detail {

using duration = std::chrono::steady_clock::duration;
using time_point = std::chrono::steady_clock::time_point;

/// A connection's quantum: it reads, writes or answers about this much, and then the loop looks at the others.
inline constexpr std::size_t turn_bytes = std::size_t{2} << 20U;

/// Work that its owner asks a loop to run, with no allocation. Destroying it withdraws the request.
class task : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
public:
    explicit task(std::function<void()> work) : work_{std::move(work)} {}

    [[nodiscard]] bool pending() const noexcept { return is_linked(); }
    void cancel() noexcept { unlink(); }
    /// The work may destroy this task as its last act.
    void run() const { work_(); }

private:
    std::function<void()> work_;
};

using task_list = boost::intrusive::list<task, boost::intrusive::constant_time_size<false>>;

/// Fires once for each set(). Destroying it cancels it, also from inside its own callback.
class timer {
public:
    virtual ~timer() = default;
    /// Replaces any earlier time.
    virtual void set(time_point when) noexcept = 0;
    virtual void cancel() noexcept = 0;
};

/// Lets any thread ask for a callback on the loop, with no allocation. It is made and destroyed on the loop, and keeps
/// the loop running meanwhile. Destroying it withdraws a signal, and must not overlap with one.
class wakeup {
public:
    virtual ~wakeup() = default;
    /// Signals that come before the callback count as one.
    virtual void signal() noexcept = 0;
};

enum class readiness { readable, writable };

/// Waits for a descriptor that it does not own. Destroy it before closing the descriptor; that cancels its waits,
/// also from inside its own callback.
class watch {
public:
    virtual ~watch() = default;
    /// Calls back once, as soon as the descriptor is in that state or has an error, even if it is so already.
    /// Does nothing if that wait is pending. A callback with nothing to do is possible.
    virtual void wait(readiness state) = 0;
    /// Drops both waits and takes the descriptor out of the kernel's poll set, which speeds up a caller who polls.
    virtual void cancel() noexcept = 0;
};

/// Where connections live: the time, timers, descriptors and posting. One callback, with the tasks that it defers,
/// is a *turn*. No callback runs inside the call that asks for it. Its functions are for its own thread, unless they
/// say otherwise. The loop must outlive its timers, watches, wakeups and tasks.
class loop {
public:
    virtual ~loop() = default;

    [[nodiscard]] virtual time_point now() const noexcept = 0;
    /// Returns a number that is good for jitter, and not for secrets.
    [[nodiscard]] virtual std::uint32_t random() noexcept = 0;
    [[nodiscard]] virtual std::unique_ptr<timer> make_timer(std::function<void()> on_expiry) = 0;
    [[nodiscard]] virtual std::unique_ptr<watch> make_watch(int descriptor,
                                                            std::function<void(readiness)> on_ready) = 0;
    [[nodiscard]] virtual std::unique_ptr<wakeup> make_wakeup(std::function<void()> on_signal) = 0;
    /// Opens the descriptor that wakeups need, so that a lack of it shows now. It is safe from any thread.
    virtual void prepare_wakeups() {}

    /// Runs `work` at the end of this turn, or in a turn of its own if none is under way.
    /// Does nothing if it is pending.
    virtual void defer(task& work) noexcept = 0;
    /// Runs `work` in a later turn, so that others get theirs first. This is how to poll, and how to share the
    /// loop fairly. Does nothing if it is pending.
    virtual void yield_to(task& work) noexcept = 0;
    /// Runs `work` in a later turn. It is safe from any thread.
    virtual void post(std::function<void()> work) = 0;

    /// Runs `work`, which may block, on a helper thread, then `done` in a turn of its own unless the loop has gone.
    /// Neither can be cancelled, so each must own what it uses, and be safe to destroy on any thread.
    virtual void run_blocking(std::function<void()> work, std::function<void()> done) = 0;

    /// Loops that run on the same thread may return the same blocks.
    [[nodiscard]] virtual scratch_blocks& scratch() { return scratch_; }

private:
    scratch_blocks scratch_;
};

}  // namespace rpcrdma::detail
