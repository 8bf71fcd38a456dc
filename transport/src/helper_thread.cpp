#include "transport/src/helper_thread.hpp"

#include <pthread.h>

#include <csignal>
#include <list>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

namespace rpcrdma::detail {
namespace {

/// A new thread inherits the mask, so the application's signals keep going to its own threads.
class signals_blocked {
public:
    signals_blocked() noexcept {
        sigset_t all;
        ::sigfillset(&all);
        ::pthread_sigmask(SIG_SETMASK, &all, &before_);
    }
    signals_blocked(const signals_blocked&) = delete;
    signals_blocked& operator=(const signals_blocked&) = delete;
    ~signals_blocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

}  // namespace

struct helper_thread::state {
    struct entry {
        job work;
        job done;
    };

    void serve() {
        std::unique_lock lock{mutex};
        while (deliver && !queue.empty()) {
            entry next = std::move(queue.front());
            queue.pop_front();
            lock.unlock();
            next.work();
            next.work = nullptr;
            lock.lock();
            if (deliver) { deliver(std::move(next.done)); }
        }
        running = false;
    }

    std::mutex mutex;
    std::function<void(job)> deliver;
    std::list<entry> queue;
    bool running = false;
};

helper_thread::helper_thread(std::function<void(job)> deliver) : state_{std::make_shared<state>()} {
    state_->deliver = std::move(deliver);
}

helper_thread::~helper_thread() {
    const std::lock_guard lock{state_->mutex};
    state_->deliver = nullptr;
}

void helper_thread::run(job work, job done) {
    const std::lock_guard lock{state_->mutex};
    if (!state_->running) {
        const signals_blocked quiet;
        try {
            std::thread{[shared = state_] { shared->serve(); }}.detach();
        } catch (const std::system_error&) { throw std::bad_alloc{}; }
        state_->running = true;
    }
    state_->queue.push_back({std::move(work), std::move(done)});
}

}  // namespace rpcrdma::detail
