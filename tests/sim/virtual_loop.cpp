#include "tests/sim/virtual_loop.hpp"

#include <algorithm>
#include <stdexcept>

namespace rpcrdma::sim {
namespace {

/// While tasks spin, the clock moves by this part of the time that they have spun. So a short spin never jumps to a
/// far deadline, and an endless one reaches it in a few hundred steps.
constexpr int creep_divisor = 16;
constexpr duration min_creep = std::chrono::microseconds{1};

void run_first(detail::task_list& tasks) {
    const detail::task& first = tasks.front();
    tasks.pop_front();
    first.run();
}

class virtual_wakeup final : public detail::wakeup {
public:
    virtual_wakeup(detail::loop& event_loop, std::function<void()> on_signal)
        : loop_{event_loop}, answer_{std::move(on_signal)} {}

    void signal() noexcept override { loop_.yield_to(answer_); }

private:
    detail::loop& loop_;
    detail::task answer_;
};

}  // namespace

class virtual_loop::virtual_timer final : public detail::timer {
public:
    virtual_timer(virtual_loop& event_loop, std::function<void()> on_expiry) : loop_{event_loop} {
        alarm_.on_expiry = std::make_shared<const std::function<void()>>(std::move(on_expiry));
    }

    void set(time_point when) noexcept override {
        alarm_.unlink();
        alarm_.when = std::max(when, loop_.now_);
        loop_.alarms_.insert(alarm_);
    }

    void cancel() noexcept override { alarm_.unlink(); }

private:
    virtual_loop& loop_;
    alarm alarm_;
};

virtual_loop::~virtual_loop() {
    // What the work owns may post more as it goes.
    while (!posted_.empty()) {
        const auto dropped = std::move(posted_.front());
        posted_.pop_front();
    }
}

bool virtual_loop::run_until(const std::function<bool()>& done, duration limit) {
    const time_point end = now_ + std::min(limit, time_point::max() - now_);
    rounds_ = 0;
    last_event_ = now_;
    while (!done()) {
        if (run_turn()) { continue; }
        if (now_ >= end) { return false; }
        move_clock(end);
    }
    return true;
}

void virtual_loop::run_until_idle() { advance(duration::zero()); }

void virtual_loop::advance(duration span) {
    static_cast<void>(run_until([] { return false; }, span));
}

std::unique_ptr<detail::timer> virtual_loop::make_timer(std::function<void()> on_expiry) {
    return std::make_unique<virtual_timer>(*this, std::move(on_expiry));
}

std::unique_ptr<detail::watch> virtual_loop::make_watch(int, std::function<void(detail::readiness)>) {
    throw std::logic_error{"a virtual loop cannot watch a descriptor"};
}

std::unique_ptr<detail::wakeup> virtual_loop::make_wakeup(std::function<void()> on_signal) {
    return std::make_unique<virtual_wakeup>(*this, std::move(on_signal));
}

void virtual_loop::defer(detail::task& work) noexcept {
    if (!work.pending()) { deferred_.push_back(work); }
}

void virtual_loop::yield_to(detail::task& work) noexcept {
    if (!work.pending()) { next_round_.push_back(work); }
}

void virtual_loop::post(std::function<void()> work) { posted_.push_back(std::move(work)); }

void virtual_loop::run_blocking(std::function<void()> work, std::function<void()> done) {
    post([this, work = std::move(work), done = std::move(done)]() mutable {
        work();
        post(std::move(done));
    });
}

bool virtual_loop::run_turn() {
    if (!deferred_.empty() || run_alarm() || run_posted()) {
        last_event_ = now_;
    } else if (!run_yielded()) {
        return false;
    }
    while (!deferred_.empty()) { run_first(deferred_); }
    return true;
}

bool virtual_loop::run_alarm() {
    if (alarms_.empty() || alarms_.begin()->when > now_) { return false; }
    const auto on_expiry = alarms_.begin()->on_expiry;
    alarms_.erase(alarms_.begin());
    (*on_expiry)();
    return true;
}

bool virtual_loop::run_posted() {
    if (posted_.empty()) { return false; }
    const auto work = std::move(posted_.front());
    posted_.pop_front();
    work();
    return true;
}

bool virtual_loop::run_yielded() {
    if (this_round_.empty()) {
        if (next_round_.empty() || rounds_ == rounds_per_instant) { return false; }
        this_round_.swap(next_round_);
        ++rounds_;
    }
    run_first(this_round_);
    return true;
}

void virtual_loop::move_clock(time_point limit) {
    duration step = limit - now_;
    if (!alarms_.empty()) { step = std::min(step, alarms_.begin()->when - now_); }
    if (!next_round_.empty()) { step = std::min(step, std::max(min_creep, (now_ - last_event_) / creep_divisor)); }
    now_ += step;
    rounds_ = 0;
}

}  // namespace rpcrdma::sim
