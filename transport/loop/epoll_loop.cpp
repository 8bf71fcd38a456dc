#include "transport/loop/epoll_loop.hpp"

#include "transport/support/guard.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <system_error>
#include <utility>

namespace rpcrdma::detail {
namespace {

int checked(int outcome) {
    if (outcome < 0) { throw std::system_error{errno, std::system_category(), "cannot set up the loop"}; }
    return outcome;
}

/// Makes an eventfd or a timerfd unreadable again.
void clear_flag(int flag) noexcept {
    eventfd_t count = 0;
    ::eventfd_read(flag, &count);
}

}  // namespace

epoll_loop::run_scope::run_scope(epoll_loop& event_loop) noexcept : loop_{event_loop} {
    loop_.runner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

epoll_loop::run_scope::~run_scope() {
    loop_.runner_.store({}, std::memory_order_relaxed);
    loop_.announce_turn();
}

epoll_loop::epoll_loop() {
    helper_.emplace([this](const std::function<void()>& done) { post(done); });
}

epoll_loop::~epoll_loop() {
    helper_.reset();
    posted_.clear();
    close_descriptors();
}

std::unique_ptr<watch> epoll_loop::make_watch(int descriptor, std::function<void(readiness)> on_ready) {
    try {
        open();
    } catch (const std::system_error& thrown) { throw_shortage(thrown.code().value()); }
    return poller_->make_watch(
        descriptor, [this, on_ready = std::move(on_ready)](readiness state) { enter([&] { on_ready(state); }); });
}

void epoll_loop::post(std::function<void()> work) {
    const std::lock_guard lock{mutex_};
    posted_.push_back(std::move(work));
    if (posted_.size() == 1 && post_flag_ >= 0) { ::eventfd_write(post_flag_, 1); }
}

void epoll_loop::run_blocking(std::function<void()> work, std::function<void()> done) {
    helper_->run(std::move(work), std::move(done));
}

int epoll_loop::descriptor() {
    open();
    nested_ = true;
    if (!runs_here()) { announce_turn(); }
    return poller_->descriptor();
}

void epoll_loop::run(int timeout_ms) {
    open();
    const run_scope inside{*this};
    poller_->run(turn_requested_ ? 0 : timeout_ms);
    run_requested_turn();
}

void epoll_loop::finish() {
    const run_scope inside{*this};
    const auto has_posts = [this] {
        const std::lock_guard lock{mutex_};
        return !posted_.empty();
    };
    while (turn_requested_ || has_posts()) {
        run_posted();
        run_requested_turn();
    }
}

void epoll_loop::disown() noexcept {
    const std::lock_guard lock{mutex_};
    if (poller_) { poller_->disown(); }
    nested_ = false;
    close_flags();
}

void epoll_loop::request_turn() noexcept {
    turn_requested_ = true;
    if (!runs_here()) { announce_turn(); }
}

/// The clock is only ever brought forward, so it may fire for nothing.
void epoll_loop::set_clock(std::optional<time_point> when) noexcept {
    if (when && *when < clock_due_) { arm_clock(*when); }
}

void epoll_loop::open() {
    if (poller_) { return; }
    const std::lock_guard lock{mutex_};
    try {
        poller_.emplace();
        clock_ = checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
        turn_flag_ = checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        post_flag_ = checked(::eventfd(posted_.empty() ? 0 : 1, EFD_CLOEXEC | EFD_NONBLOCK));
        watch_flag(clock_, &epoll_loop::on_clock);
        watch_flag(post_flag_, &epoll_loop::run_posted);
        watch_flag(turn_flag_, &epoll_loop::run_requested_turn);
    } catch (...) {
        close_descriptors();
        throw;
    }
    if (clock_due_ != time_point::max()) { arm_clock(clock_due_); }
}

void epoll_loop::watch_flag(int flag, void (epoll_loop::*on_set)()) {
    flag_watches_.push_back(poller_->make_watch(flag, [this, on_set, index = flag_watches_.size()](readiness) {
        flag_watches_[index]->wait(readiness::readable);
        (this->*on_set)();
    }));
    flag_watches_.back()->wait(readiness::readable);
}

void epoll_loop::close_descriptors() noexcept {
    flag_watches_.clear();
    poller_.reset();
    close_flags();
}

void epoll_loop::close_flags() noexcept {
    for (int* each : {&clock_, &turn_flag_, &post_flag_}) {
        if (*each >= 0) { ::close(std::exchange(*each, -1)); }
    }
}

void epoll_loop::on_clock() {
    clear_flag(clock_);
    clock_due_ = time_point::max();
    enter([this] { run_timers(); });
}

void epoll_loop::run_requested_turn() {
    if (!turn_requested_) { return; }
    turn_requested_ = false;
    enter([this] { run_yielded(); });
}

void epoll_loop::announce_turn() noexcept {
    if (!nested_ || turn_announced_ == turn_requested_) { return; }
    turn_announced_ = turn_requested_;
    if (turn_announced_) {
        ::eventfd_write(turn_flag_, 1);
    } else {
        clear_flag(turn_flag_);
    }
}

/// The flag is set for as long as the list is not empty, so work that throws loses none of the rest.
void epoll_loop::run_posted() {
    std::unique_lock lock{mutex_};
    if (posted_.empty() && post_flag_ >= 0) { clear_flag(post_flag_); }  // A forked child may have set it.
    for (std::size_t left = posted_.size(); left > 0; --left) {
        {
            const std::function<void()> work = std::move(posted_.front());
            posted_.pop_front();
            if (posted_.empty() && post_flag_ >= 0) { clear_flag(post_flag_); }
            lock.unlock();
            enter(work);
        }
        lock.lock();
    }
}

void epoll_loop::arm_clock(time_point when) noexcept {
    clock_due_ = when;
    if (clock_ < 0) { return; }
    // A time of zero would stop it.
    const auto since_start = std::max(std::chrono::nanoseconds{when.time_since_epoch()}, std::chrono::nanoseconds{1});
    const auto seconds = std::chrono::floor<std::chrono::seconds>(since_start);
    const itimerspec due{.it_interval = {}, .it_value = {seconds.count(), (since_start - seconds).count()}};
    ::timerfd_settime(clock_, TFD_TIMER_ABSTIME, &due, nullptr);
}

}  // namespace rpcrdma::detail
