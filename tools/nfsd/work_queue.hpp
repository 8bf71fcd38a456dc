#pragma once

#include "caller.hpp"
#include "round_robin.hpp"

#include <rpcrdma/request.hpp>

#include <semaphore.h>

#include <atomic>
#include <mutex>
#include <thread>

namespace nfsd {

/// Calls that wait for some threads of their own. Hosts take turns, and so do the connections of each host.
/// It is safe to use from any thread.
class work_queue {
public:
    /// Calls of one connection and one caller, which one thread serves together.
    struct work {
        [[nodiscard]] std::size_t size() const noexcept { return calls.size(); }

        std::vector<rpcrdma::request> calls;
        caller who;
        /// Answers the calls, and does not throw.
        std::function<void(work&)> run;
    };

    /// Throws a std::runtime_error that names the shortage if it cannot start them all.
    /// A queue that is paused takes calls, and starts none until resume().
    explicit work_queue(std::size_t threads, bool is_paused = false);
    work_queue(const work_queue&) = delete;
    work_queue& operator=(const work_queue&) = delete;
    /// Waits for the calls that are running, and starts no other.
    ~work_queue();

    /// Moves from `added`, unless its host has as many calls here as there is room left, or there is no memory.
    [[nodiscard]] bool try_add(work& added) noexcept;
    void resume() noexcept;
    /// Counts the calls that it has ever taken.
    [[nodiscard]] std::uint64_t taken() const noexcept { return taken_; }

private:
    void serve();
    void stop() noexcept;
    void wake_one(std::unique_lock<std::mutex>& lock) noexcept;

    std::mutex mutex_;
    /// A condition variable of glibc before 2.41 can lose a signal, and we send no second one.
    sem_t wake_{};
    bool is_paused_;
    bool is_stopped_ = false;
    std::size_t sleepers_ = 0;
    bool is_waking_ = false;
    std::atomic<std::uint64_t> taken_ = 0;
    round_robin<std::string, round_robin<std::uint64_t, first_come<work>>> waiting_;
    std::vector<std::jthread> threads_;
};

}  // namespace nfsd
