#include "transport/src/basic_loop.hpp"

#include "transport/src/guard.hpp"

#include <boost/core/noncopyable.hpp>

#include <sys/eventfd.h>
#include <unistd.h>

namespace rpcrdma::detail {
namespace {

/// A trip through the host costs a system call, so tasks that poll get this many turns for each.
constexpr int turns_per_trip = 16;

void run_first(task_list& tasks) {
    const task& first = tasks.front();
    tasks.pop_front();
    first.run();
}

}  // namespace

class basic_loop::alarm final : public timer, alarm_node, boost::noncopyable {
public:
    alarm(basic_loop& home, std::function<void()> callback) : home_{home} {
        on_expiry = std::make_shared<const std::function<void()>>(std::move(callback));
    }
    ~alarm() override { cancel(); }

    void set(time_point time) noexcept override {
        if (is_linked()) { home_.alarms_.erase(home_.alarms_.iterator_to(*this)); }
        when = time;
        home_.alarms_.insert(*this);
        home_.update_clock();
    }
    void cancel() noexcept override {
        if (!is_linked()) { return; }
        home_.alarms_.erase(home_.alarms_.iterator_to(*this));
        home_.update_clock();
    }

private:
    basic_loop& home_;
};

class basic_loop::bell final : public doorbell, bell_node, boost::noncopyable {
public:
    bell(basic_loop& home, std::function<void()> on_ring) : bell_node{std::move(on_ring)}, home_{home} {
        home_.prepare_doorbells();
        if (home_.bells_ == 0) {
            auto watching = home_.make_watch(home_.bell_descriptor_, [&home](readiness) { home.answer_bells(); });
            watching->wait(readiness::readable);
            home_.bell_watch_ = std::move(watching);
        }
        ++home_.bells_;
    }
    ~bell() override {
        if (const std::lock_guard lock{home_.bell_mutex_}; is_linked()) {
            home_.rung_.erase(home_.rung_.iterator_to(*this));
        }
        if (--home_.bells_ == 0) { home_.bell_watch_.reset(); }
    }

    void ring() noexcept override {
        if (home_.runs_here()) { return home_.yield_to(answer); }
        const std::lock_guard lock{home_.bell_mutex_};
        if (is_linked()) { return; }
        if (home_.rung_.empty()) { ::eventfd_write(home_.bell_descriptor_, 1); }
        home_.rung_.push_back(*this);
    }

private:
    basic_loop& home_;
};

basic_loop::~basic_loop() {
    if (bell_descriptor_ >= 0) { ::close(bell_descriptor_); }
}

std::unique_ptr<timer> basic_loop::make_timer(std::function<void()> on_expiry) {
    return std::make_unique<alarm>(*this, std::move(on_expiry));
}

std::unique_ptr<doorbell> basic_loop::make_doorbell(std::function<void()> on_ring) {
    return std::make_unique<bell>(*this, std::move(on_ring));
}

void basic_loop::prepare_doorbells() {
    const std::lock_guard lock{bell_mutex_};
    if (bell_descriptor_ < 0) { bell_descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }
    if (bell_descriptor_ < 0) { throw_shortage(errno); }
}

/// From the kernel each time, so that forked processes differ too.
std::uint32_t basic_loop::random() noexcept {
    std::uint32_t drawn = 0;
    return ::getentropy(&drawn, sizeof drawn) == 0 ? drawn
                                                   : static_cast<std::uint32_t>(now().time_since_epoch().count());
}

void basic_loop::run_yielded() {
    finish_turn();
    for (int turn = 0; turn < turns_per_trip && !(due_.empty() && yielded_.empty()); ++turn) {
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
    if (!deferred_.empty() || !due_.empty() || !yielded_.empty()) { book_trip(); }
}

void basic_loop::update_clock() noexcept {
    set_clock(alarms_.empty() ? std::nullopt : std::optional{alarms_.begin()->when});
}

void basic_loop::answer_bells() {
    const std::lock_guard lock{bell_mutex_};
    eventfd_t rings = 0;
    ::eventfd_read(bell_descriptor_, &rings);
    rung_.clear_and_dispose([this](bell_node* each) { defer(each->answer); });
    bell_watch_->wait(readiness::readable);
}

}  // namespace rpcrdma::detail
