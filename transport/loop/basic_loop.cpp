#include "transport/loop/basic_loop.hpp"

#include "transport/support/guard.hpp"

#include <boost/core/noncopyable.hpp>

#include <sys/eventfd.h>
#include <unistd.h>

namespace rpcrdma::detail {
namespace {

/// A post to the host's queue costs a system call, so tasks that poll get this many turns for each post.
constexpr int turns_per_post = 16;
/// They get fewer if they take long, because the descriptors are looked at only between posts.
constexpr std::chrono::microseconds time_per_post{200};
constexpr int turns_per_clock_reading = 2;

void run_first(task_list& tasks) {
    const task& first = tasks.front();
    tasks.pop_front();
    first.run();
}

}  // namespace

class basic_loop::alarm final : public timer, alarm_node, boost::noncopyable {
public:
    alarm(basic_loop& event_loop, std::function<void()> callback) : loop_{event_loop} {
        on_expiry = std::make_shared<const std::function<void()>>(std::move(callback));
    }
    ~alarm() override { cancel(); }

    void set(time_point time) noexcept override {
        if (is_linked()) { loop_.alarms_.erase(loop_.alarms_.iterator_to(*this)); }
        when = time;
        loop_.alarms_.insert(*this);
        loop_.update_clock();
    }
    void cancel() noexcept override {
        if (!is_linked()) { return; }
        loop_.alarms_.erase(loop_.alarms_.iterator_to(*this));
        loop_.update_clock();
    }

private:
    basic_loop& loop_;
};

class basic_loop::eventfd_wakeup final : public wakeup, wakeup_node, boost::noncopyable {
public:
    eventfd_wakeup(basic_loop& event_loop, std::function<void()> on_signal)
        : wakeup_node{std::move(on_signal)}, loop_{event_loop} {
        loop_.prepare_wakeups();
        if (loop_.wakeups_ == 0) {
            auto watching =
                loop_.make_watch(loop_.wakeup_descriptor_, [&event_loop](readiness) { event_loop.run_wakeups(); });
            watching->wait(readiness::readable);
            loop_.wakeup_watch_ = std::move(watching);
        }
        ++loop_.wakeups_;
    }
    ~eventfd_wakeup() override {
        if (const std::lock_guard lock{loop_.wakeup_mutex_}; is_linked()) {
            loop_.signaled_.erase(loop_.signaled_.iterator_to(*this));
        }
        --loop_.wakeups_;
        if (loop_.wakeups_ == 0) { loop_.wakeup_watch_.reset(); }
    }

    void signal() noexcept override {
        if (loop_.runs_here()) {
            loop_.yield_to(callback);
            return;
        }
        const std::lock_guard lock{loop_.wakeup_mutex_};
        if (is_linked()) { return; }
        if (loop_.signaled_.empty()) { ::eventfd_write(loop_.wakeup_descriptor_, 1); }
        loop_.signaled_.push_back(*this);
    }

private:
    basic_loop& loop_;
};

basic_loop::~basic_loop() {
    if (wakeup_descriptor_ >= 0) { ::close(wakeup_descriptor_); }
}

std::unique_ptr<timer> basic_loop::make_timer(std::function<void()> on_expiry) {
    return std::make_unique<alarm>(*this, std::move(on_expiry));
}

std::unique_ptr<wakeup> basic_loop::make_wakeup(std::function<void()> on_signal) {
    return std::make_unique<eventfd_wakeup>(*this, std::move(on_signal));
}

void basic_loop::prepare_wakeups() {
    const std::lock_guard lock{wakeup_mutex_};
    if (wakeup_descriptor_ < 0) { wakeup_descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }
    if (wakeup_descriptor_ < 0) { throw_shortage(errno); }
}

/// Draws from the kernel each time, so that forked processes differ too.
std::uint32_t basic_loop::random() noexcept {
    std::uint32_t drawn = 0;
    return ::getentropy(&drawn, sizeof drawn) == 0 ? drawn
                                                   : static_cast<std::uint32_t>(now().time_since_epoch().count());
}

void basic_loop::run_yielded() {
    finish_turn();
    time_point end = time_point::max();
    for (int turn = 0; turn < turns_per_post && !(due_.empty() && yielded_.empty()); ++turn) {
        if (turn % turns_per_clock_reading == 0) {
            const time_point time = now();
            if (time > end) { return; }
            end = std::min(end, time + time_per_post);
        }
        due_.splice(due_.end(), yielded_);
        while (!due_.empty()) {
            run_first(due_);
            finish_turn();
        }
    }
}

void basic_loop::run_timers() {
    for (const time_point start = now(); !alarms_.empty() && alarms_.begin()->when <= start;) {
        const auto on_expiry = alarms_.begin()->on_expiry;
        alarms_.erase(alarms_.begin());
        update_clock();
        (*on_expiry)();
        finish_turn();
    }
    update_clock();
}

void basic_loop::finish_turn() {
    while (!deferred_.empty()) { run_first(deferred_); }
}

void basic_loop::leave() noexcept {
    in_turn_ = false;
    if (!deferred_.empty() || !due_.empty() || !yielded_.empty()) { request_turn(); }
}

void basic_loop::update_clock() noexcept {
    set_clock(alarms_.empty() ? std::nullopt : std::optional{alarms_.begin()->when});
}

void basic_loop::run_wakeups() {
    const std::lock_guard lock{wakeup_mutex_};
    eventfd_t signals = 0;
    ::eventfd_read(wakeup_descriptor_, &signals);
    signaled_.clear_and_dispose([this](wakeup_node* each) { defer(each->callback); });
    wakeup_watch_->wait(readiness::readable);
}

}  // namespace rpcrdma::detail
