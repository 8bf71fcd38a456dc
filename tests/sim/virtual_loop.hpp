#pragma once

#include "transport/loop/loop.hpp"

#include <boost/intrusive/set.hpp>

#include <deque>
#include <random>

namespace rpcrdma::sim {

using detail::duration;
using detail::time_point;

/// A loop on virtual time, for one thread: the same calls give the same turns in the same order. Timers fire by
/// their time, and at equal times in the order in which they were set.
///
/// The clock moves only when nothing is due. Tasks that keep yielding get `rounds_per_instant` turns each, after
/// which the clock creeps on in steps that grow for as long as nothing else happens.
class virtual_loop final : public detail::loop {
public:
    static constexpr int rounds_per_instant = 64;

    virtual_loop() = default;
    virtual_loop(const virtual_loop&) = delete;
    virtual_loop& operator=(const virtual_loop&) = delete;
    /// Drops what is still queued.
    ~virtual_loop() override;

    /// Asks `done` before each turn. Returns false if `limit` has passed and all that was due by then has run.
    [[nodiscard]] bool run_until(const std::function<bool()>& done, duration limit);
    /// Runs all that is due, without moving the clock.
    void run_until_idle();
    /// Moves the clock by exactly `span`, and runs all that falls due on the way.
    void advance(duration span);

    [[nodiscard]] time_point now() const noexcept override { return now_; }
    [[nodiscard]] std::uint32_t random() noexcept override { return static_cast<std::uint32_t>(dice_()); }
    [[nodiscard]] std::unique_ptr<detail::timer> make_timer(std::function<void()> on_expiry) override;
    /// Throws std::logic_error: descriptors live in real time.
    [[nodiscard]] std::unique_ptr<detail::watch> make_watch(int descriptor,
                                                            std::function<void(detail::readiness)> on_ready) override;
    [[nodiscard]] std::unique_ptr<detail::wakeup> make_wakeup(std::function<void()> on_signal) override;
    void defer(detail::task& work) noexcept override;
    void yield_to(detail::task& work) noexcept override;
    /// Only the loop's own thread may call this.
    void post(std::function<void()> work) override;
    /// Both run on the loop, each in a turn of its own.
    void run_blocking(std::function<void()> work, std::function<void()> done) override;

private:
    class virtual_timer;

    std::mt19937 dice_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): every run is to be the same.

    struct alarm : boost::intrusive::set_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
        time_point when;
        /// This is shared, so that the callback may destroy its timer.
        std::shared_ptr<const std::function<void()>> on_expiry;

        friend bool operator<(const alarm& left, const alarm& right) noexcept { return left.when < right.when; }
    };

    bool run_turn();
    bool run_alarm();
    bool run_posted();
    bool run_yielded();
    void move_clock(time_point limit);

    /// The clock does not start at zero, so that a time that was never set lies in the past.
    time_point now_{std::chrono::hours{1}};
    /// When something other than a yielding task last ran.
    time_point last_event_ = now_;
    int rounds_ = 0;
    boost::intrusive::multiset<alarm, boost::intrusive::constant_time_size<false>> alarms_;
    std::deque<std::function<void()>> posted_;
    detail::task_list deferred_;
    detail::task_list this_round_;
    detail::task_list next_round_;
};

}  // namespace rpcrdma::sim
