#pragma once

#include "transport/loop/loop.hpp"

#include <boost/intrusive/set.hpp>

#include <mutex>
#include <optional>

namespace rpcrdma::detail {

/// What the loops on real time share: turns, timers and wakeups. Once those exist, using them allocates nothing.
/// A derived class waits: for descriptors, for one point in time, and for a requested turn.
class basic_loop : public loop {
public:
    basic_loop() = default;
    basic_loop(const basic_loop&) = delete;
    basic_loop& operator=(const basic_loop&) = delete;
    ~basic_loop() override;

    [[nodiscard]] time_point now() const noexcept final { return std::chrono::steady_clock::now(); }
    [[nodiscard]] std::unique_ptr<timer> make_timer(std::function<void()> on_expiry) final;
    [[nodiscard]] std::unique_ptr<wakeup> make_wakeup(std::function<void()> on_signal) final;
    void prepare_wakeups() final;
    [[nodiscard]] std::uint32_t random() noexcept final;
    void defer(task& work) noexcept final { enqueue(work, deferred_); }
    void yield_to(task& work) noexcept final { enqueue(work, yielded_); }

    /// Runs `callback` as a turn.
    template <class Callback>
    void enter(const Callback& callback) {
        in_turn_ = true;
        try {
            callback();
            finish_turn();
        } catch (...) {
            leave();
            throw;
        }
        leave();
    }

protected:
    /// Asks for a turn that calls run_yielded(), once the host's other work has had its chance.
    virtual void request_turn() noexcept = 0;
    /// Asks for a turn that calls run_timers() by `when`, which is empty if no timer is set.
    virtual void set_clock(std::optional<time_point> when) noexcept = 0;
    /// Returns whether the caller is certainly on the loop's thread.
    [[nodiscard]] virtual bool runs_here() const noexcept = 0;

    void run_yielded();
    void run_timers();

private:
    class alarm;
    class eventfd_wakeup;
    struct alarm_node : boost::intrusive::set_base_hook<> {
        time_point when;
        /// This is shared, so that the callback may destroy its timer.
        std::shared_ptr<const std::function<void()>> on_expiry;

        friend bool operator<(const alarm_node& left, const alarm_node& right) noexcept {
            return left.when < right.when;
        }
    };
    struct wakeup_node : boost::intrusive::list_base_hook<> {
        explicit wakeup_node(std::function<void()> on_signal) : callback{std::move(on_signal)} {}

        task callback;
    };

    void enqueue(task& work, task_list& to) noexcept {
        if (work.pending()) { return; }
        to.push_back(work);
        if (!in_turn_) { request_turn(); }
    }
    void finish_turn();
    void leave() noexcept;
    void update_clock() noexcept;
    void run_wakeups();

    task_list deferred_;
    task_list yielded_;
    task_list due_;
    bool in_turn_ = false;
    boost::intrusive::multiset<alarm_node> alarms_;

    std::size_t wakeups_ = 0;
    int wakeup_descriptor_ = -1;
    std::unique_ptr<watch> wakeup_watch_;  // It exists while there are wakeups.
    std::mutex wakeup_mutex_;
    boost::intrusive::list<wakeup_node> signaled_;
};

}  // namespace rpcrdma::detail
