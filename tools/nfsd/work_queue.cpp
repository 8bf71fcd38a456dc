#include "work_queue.hpp"

#include "tools/common/threads.hpp"

namespace nfsd {
namespace {

/// Credits limit each connection, but not the calls of connections that have gone.
constexpr std::size_t max_waiting = 65536;

}  // namespace

work_queue::work_queue(std::size_t threads, bool is_paused) : is_paused_{is_paused} {
    ::sem_init(&wake_, 0, 0);
    threads_.reserve(threads);
    try {
        while (threads_.size() < threads) {
            threads_.push_back(tools::start_thread([this] { serve(); }));
        }
    } catch (...) {
        stop();
        throw;
    }
}

work_queue::~work_queue() { stop(); }

void work_queue::stop() noexcept {
    const std::lock_guard lock{mutex_};
    is_stopped_ = true;
    for (std::size_t left = threads_.size(); left > 0; --left) { ::sem_post(&wake_); }
}

bool work_queue::try_add(work& added) noexcept {
    const rpcrdma::request& first = added.calls.front();
    const std::string& host = first.connection().remote.host;
    const std::size_t calls = added.size();
    std::unique_lock lock{mutex_};
    if (waiting_.size() + waiting_.size_of(host) + 2 * calls > max_waiting) { return false; }
    if (!attempt([&] { waiting_.push(host, first.peer().id(), std::move(added)); })) {
        try_again_for(rpcrdma::errc::out_of_memory);
        return false;
    }
    taken_ += calls;
    wake_one(lock);
    return true;
}

void work_queue::resume() noexcept {
    std::unique_lock lock{mutex_};
    is_paused_ = false;
    wake_one(lock);
}

/// Unlocks. Only one thread is being woken at a time, which wakes the next if work is left. So quick work is done by
/// the thread that runs already, and slow work still spreads over them all.
void work_queue::wake_one(std::unique_lock<std::mutex>& lock) noexcept {
    const bool is_needed = !is_waking_ && !is_paused_ && sleepers_ > 0 && waiting_.size() > 0;
    if (is_needed) { is_waking_ = true; }
    lock.unlock();
    if (is_needed) { ::sem_post(&wake_); }
}

void work_queue::serve() {
    for (;;) {
        std::unique_lock lock{mutex_};
        while (!is_stopped_ && (is_paused_ || waiting_.size() == 0)) {
            ++sleepers_;
            lock.unlock();
            ::sem_wait(&wake_);
            lock.lock();
            --sleepers_;
            is_waking_ = false;
        }
        if (is_stopped_) { return; }
        work next = waiting_.pop();
        wake_one(lock);
        next.run(next);
    }
}

}  // namespace nfsd
