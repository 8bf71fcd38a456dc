#include "transport/loop/epoll_loop.hpp"

#include "transport/support/guard.hpp"

#include <boost/core/noncopyable.hpp>

#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <span>
#include <system_error>
#include <utility>

namespace rpcrdma::detail {
namespace {

constexpr std::uint32_t bit_of(readiness state) noexcept { return state == readiness::readable ? EPOLLIN : EPOLLOUT; }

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

/// A wait that has ended stays in the kernel's set, because its owner nearly always asks for it again. It is taken out
/// only if it comes up while nobody wants it.
class epoll_loop::epoll_watch final : public watch, boost::noncopyable {
public:
    epoll_watch(epoll_loop& event_loop, int descriptor, std::function<void(readiness)> on_ready)
        : loop_{event_loop},
          descriptor_{descriptor},
          on_ready_{std::make_shared<const std::function<void(readiness)>>(std::move(on_ready))} {}
    ~epoll_watch() override { cancel(); }

    void wait(readiness state) override {
        const std::uint32_t more = wanted_ | bit_of(state);
        // A valid descriptor is refused only when the kernel is short of memory or of watches.
        if ((more & ~listed_) != 0 && !list(more)) { throw_shortage(errno); }
        wanted_ = more;
    }
    void cancel() noexcept override {
        wanted_ = 0;
        if (listed_ != 0) { list(0); }
        for (epoll_event& each : std::span{loop_.batch_}.first(loop_.batch_size_)) {
            if (each.data.ptr == this) { each.data.ptr = nullptr; }
        }
    }

    /// Calls back for one state. If both are due, the next epoll_wait() reports the other.
    void on_event(std::uint32_t seen) {
        if ((seen & (EPOLLERR | EPOLLHUP)) != 0) { seen |= listed_; }
        if ((seen & listed_ & ~wanted_) != 0) { list(wanted_); }
        const std::uint32_t due = seen & wanted_;
        if (due == 0) { return; }
        const bool reads = due == EPOLLIN || (due != EPOLLOUT && last_ == readiness::writable);
        last_ = reads ? readiness::readable : readiness::writable;
        wanted_ &= ~bit_of(last_);
        const auto callback = on_ready_;  // It may destroy this watch.
        (*callback)(last_);
    }

private:
    bool list(std::uint32_t events) noexcept {
        epoll_event asked{.events = events, .data = {.ptr = this}};
        const int add_or_modify = listed_ == 0 ? EPOLL_CTL_ADD : EPOLL_CTL_MOD;
        const int change = events == 0 ? EPOLL_CTL_DEL : add_or_modify;
        if (::epoll_ctl(loop_.poller_, change, descriptor_, &asked) != 0 && events != 0) { return false; }
        listed_ = events;
        return true;
    }

    epoll_loop& loop_;
    int descriptor_;
    std::shared_ptr<const std::function<void(readiness)>> on_ready_;
    std::uint32_t wanted_ = 0;
    std::uint32_t listed_ = 0;
    readiness last_ = readiness::writable;
};

epoll_loop::run_scope::run_scope(epoll_loop& event_loop) noexcept : loop_{event_loop} {
    loop_.runner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
}

epoll_loop::run_scope::~run_scope() {
    loop_.batch_size_ = 0;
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
    return std::make_unique<epoll_watch>(*this, descriptor, std::move(on_ready));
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
    return poller_;
}

void epoll_loop::run(int timeout_ms) {
    open();
    const run_scope inside{*this};
    const int count =
        ::epoll_wait(poller_, batch_.data(), static_cast<int>(batch_.size()), turn_requested_ ? 0 : timeout_ms);
    batch_size_ = static_cast<std::size_t>(count < 0 && errno == EINTR ? 0 : checked(count));
    for (epoll_event& each : std::span{batch_}.first(batch_size_)) { dispatch(each); }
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

void epoll_loop::request_turn() noexcept {
    turn_requested_ = true;
    if (!runs_here()) { announce_turn(); }
}

/// The clock is only ever brought forward, so it may fire for nothing.
void epoll_loop::set_clock(std::optional<time_point> when) noexcept {
    if (when && *when < clock_due_) { arm_clock(*when); }
}

void epoll_loop::open() {
    if (poller_ >= 0) { return; }
    const std::lock_guard lock{mutex_};
    try {
        poller_ = checked(::epoll_create1(EPOLL_CLOEXEC));
        clock_ = checked(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
        turn_flag_ = checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
        post_flag_ = checked(::eventfd(posted_.empty() ? 0 : 1, EFD_CLOEXEC | EFD_NONBLOCK));
        for (int* each : {&clock_, &turn_flag_, &post_flag_}) {
            epoll_event asked{.events = EPOLLIN, .data = {.ptr = each}};
            checked(::epoll_ctl(poller_, EPOLL_CTL_ADD, *each, &asked));
        }
    } catch (...) {
        close_descriptors();
        throw;
    }
    if (clock_due_ != time_point::max()) { arm_clock(clock_due_); }
}

void epoll_loop::close_descriptors() noexcept {
    for (int* each : {&poller_, &clock_, &turn_flag_, &post_flag_}) {
        if (*each >= 0) { ::close(std::exchange(*each, -1)); }
    }
}

void epoll_loop::dispatch(epoll_event& event) {
    void* const source = event.data.ptr;
    if (source == &clock_) {
        clear_flag(clock_);
        clock_due_ = time_point::max();
        enter([this] { run_timers(); });
    } else if (source == &post_flag_) {
        run_posted();
    } else if (source != nullptr && source != &turn_flag_) {
        enter([&] { static_cast<epoll_watch*>(source)->on_event(event.events); });
    }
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
