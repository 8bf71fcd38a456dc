#include "server/src/svc_thread.hpp"

#include "transport/c_api/errors.hpp"
#include "transport/support/guard.hpp"

#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace rpcrdma::detail::c {
namespace {

/// How long an exit() waits for a thread, which may need a lock that the signal handler's thread holds.
constexpr time_t exit_patience_s = 1;

struct registry {
    std::mutex mutex;
    boost::intrusive::list<svc_thread> threads;
};

/// It is never destroyed, since a handle may outlive the static objects.
registry& all() {
    static auto* const made = new registry;
    return *made;
}

/// This is set on the threads themselves. One cannot wait for itself, as it would if its log called fork() or exit().
thread_local const svc_thread* this_thread = nullptr;

void wait_for(sem_t& event) noexcept {
    while (::sem_wait(&event) != 0) {}
}

}  // namespace

svc_thread::svc_thread(std::shared_ptr<epoll_loop> event_loop, std::function<void()> on_fork)
    : loop_{std::move(event_loop)}, on_fork_{std::move(on_fork)} {
    registry& known = all();
    static const bool has_hooks = ::pthread_atfork(before_fork, in_parent, in_child) == 0 && std::atexit(at_exit) == 0;
    if (!has_hooks) { throw std::bad_alloc{}; }
    ::sem_init(&answered_, 0, 0);
    ::sem_init(&released_, 0, 0);
    const std::lock_guard lock{known.mutex};
    known.threads.push_back(*this);
}

svc_thread::~svc_thread() {
    static_cast<void>(stop());
    kick_watch_.reset();
    if (kick_ >= 0) { ::close(kick_); }
}

void svc_thread::run() {
    if (state_ == state::running) { return; }
    const std::lock_guard lock{control_};
    if (state_ == state::absent) { start(); }
    if (state_ == state::parked) { resume(); }
}

void svc_thread::flush() noexcept {
    const std::lock_guard lock{control_};
    if (state_ != state::running) { return; }
    ask(order::flush);
    wait_for(answered_);
}

void svc_thread::inspect(const std::function<void()>& work) {
    require(this_thread == nullptr, "a callback of the options cannot ask for this");
    const std::lock_guard lock{control_};
    const bool was_running = park();
    try {
        work();
    } catch (...) {
        if (was_running) { resume(); }
        throw;
    }
    if (was_running) { resume(); }
}

bool svc_thread::stop() noexcept {
    if (const std::lock_guard lock{all().mutex}; is_linked()) { all().threads.erase(all().threads.iterator_to(*this)); }
    const std::lock_guard lock{control_};
    park();
    if (state_ == state::parked) {
        order_ = order::stop;
        ::sem_post(&released_);
        ::pthread_join(thread_, nullptr);
        state_ = state::absent;
    }
    return !is_inherited_;
}

void svc_thread::start() {
    if (kick_ < 0) { kick_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }
    if (kick_ < 0) { throw_shortage(errno); }
    if (!kick_watch_) {
        kick_watch_ = loop_->make_watch(kick_, [this](readiness) {
            eventfd_t kicks = 0;
            ::eventfd_read(kick_, &kicks);
            kick_watch_->wait(readiness::readable);
        });
    }
    kick_watch_->wait(readiness::readable);

    sigset_t every_signal;
    sigset_t before;
    ::sigfillset(&every_signal);
    ::pthread_sigmask(SIG_SETMASK, &every_signal, &before);
    const auto body = [](void* self) -> void* {
        static_cast<svc_thread*>(self)->serve();
        return nullptr;
    };
    const int refused = ::pthread_create(&thread_, nullptr, body, this);
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (refused != 0) { throw shortage{errc::threads_exhausted}; }
    state_ = state::running;
    is_inherited_ = false;
}

void svc_thread::serve() noexcept {
    this_thread = this;
    ::pthread_setname_np(::pthread_self(), "rpcrdma-svc");
    for (;;) {
        guarded([this] { loop_->run(-1); });
        const order given = order_.exchange(order::none);
        if (given == order::none) { continue; }
        if (given == order::stop) { return; }
        // What came before the order may have come after that wait.
        guarded([this] { loop_->run(0); });
        ::sem_post(&answered_);
        if (given == order::flush) { continue; }
        wait_for(released_);
        if (order_ == order::stop) { return; }
    }
}

void svc_thread::ask(order next) noexcept {
    order_ = next;
    ::eventfd_write(kick_, 1);
}

bool svc_thread::park() noexcept {
    if (state_ != state::running) { return false; }
    ask(order::park);
    wait_for(answered_);
    state_ = state::parked;
    return true;
}

void svc_thread::resume() noexcept {
    state_ = state::running;
    ::sem_post(&released_);
}

void svc_thread::before_fork() noexcept {
    if (this_thread != nullptr) { return; }
    all().mutex.lock();
    for (svc_thread& each : all().threads) {
        each.control_.lock();
        each.park();
        if (each.state_ == state::parked) { each.on_fork_(); }
    }
}

void svc_thread::in_parent() noexcept {
    if (this_thread != nullptr) { return; }
    for (svc_thread& each : all().threads) {
        if (each.state_ == state::parked && each.is_owner_busy_) { each.resume(); }
        each.control_.unlock();
    }
    all().mutex.unlock();
}

void svc_thread::in_child() noexcept {
    for (svc_thread& each : all().threads) {
        each.is_inherited_ = each.is_inherited_ || each.state_ != state::absent;
        each.state_ = state::absent;
        ::sem_init(&each.released_, 0, 0);
        if (this_thread == nullptr) { each.control_.unlock(); }
    }
    if (this_thread == nullptr) { all().mutex.unlock(); }
}

/// This may run in a signal handler, so it waits for no lock.
void svc_thread::at_exit() noexcept {
    const std::unique_lock lock{all().mutex, std::try_to_lock};
    if (!lock) { return; }
    for (svc_thread& each : all().threads) {
        const std::unique_lock control{each.control_, std::try_to_lock};
        if (!control || &each == this_thread || each.state_ != state::running) { continue; }
        each.ask(order::park);
        timespec deadline{};
        ::clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += exit_patience_s;
        ::sem_timedwait(&each.answered_, &deadline);
        each.state_ = state::parked;
    }
}

}  // namespace rpcrdma::detail::c
