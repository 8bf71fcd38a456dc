#include "work_queue.hpp"

#include "tools/common/threads.hpp"

namespace nfsd {
namespace {

/// Credits limit each connection, but not the calls of connections that have gone.
constexpr std::size_t max_waiting = 65536;

}  // namespace

work_queue::work_queue(std::size_t threads, bool is_paused) : is_paused_{is_paused} {
    while (threads_.size() < threads) {
        threads_.push_back(tools::start_thread([this](const std::stop_token& stop) { serve(stop); }));
    }
}

work_queue::~work_queue() {
    for (std::jthread& each : threads_) { each.request_stop(); }
}

bool work_queue::try_add(work& added) noexcept {
    {
        const std::lock_guard lock{mutex_};
        const std::string& host = added.call.connection().remote.host;
        if (waiting_.size() + waiting_.size_of(host) >= max_waiting) { return false; }
        if (!attempt([&] { waiting_.push(host, added.call.peer().id(), std::move(added)); })) { return false; }
    }
    filled_.notify_one();
    return true;
}

void work_queue::resume() noexcept {
    const std::lock_guard lock{mutex_};
    is_paused_ = false;
    filled_.notify_all();
}

void work_queue::serve(const std::stop_token& stop) {
    for (;;) {
        std::unique_lock lock{mutex_};
        filled_.wait(lock, stop, [this] { return !is_paused_ && waiting_.size() > 0; });
        if (stop.stop_requested()) { return; }
        work next = waiting_.pop();
        lock.unlock();
        next.run(next);
    }
}

}  // namespace nfsd
