#include "transport/loop/helper_thread.hpp"

#include "transport/support/guard.hpp"
#include "xdr/src/exceptions.hpp"

#include <pthread.h>

#include <csignal>
#include <list>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>

namespace rpcrdma::detail {
namespace {

constexpr std::chrono::milliseconds delivery_pause{20};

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
            ignoring_exceptions(next.work);
            next.work = nullptr;
            lock.lock();
            while (!try_to_deliver(next.done)) {
                lock.unlock();
                std::this_thread::sleep_for(delivery_pause);
                lock.lock();
            }
        }
        running = false;
    }

    /// The loop waits for `done`, so a lack of memory may delay it but not lose it.
    [[nodiscard]] bool try_to_deliver(const job& done) const noexcept try {
        if (deliver) { deliver(done); }
        return true;
    } catch (...) { return false; }

    std::mutex mutex;
    std::function<void(const job&)> deliver;
    std::list<entry> queue;
    bool running = false;
};

helper_thread::helper_thread(std::function<void(const job&)> deliver) : state_{std::make_shared<state>()} {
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
        } catch (const std::system_error&) { throw shortage{errc::threads_exhausted}; }
        state_->running = true;
    }
    state_->queue.push_back({std::move(work), std::move(done)});
}

}  // namespace rpcrdma::detail
