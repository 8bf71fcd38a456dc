#pragma once

#include "transport/loop/epoll_loop.hpp"

#include <boost/intrusive/list.hpp>

#include <pthread.h>
#include <semaphore.h>

namespace rpcrdma::detail::c {

/// Runs a loop on a thread of its own, inside a program that knows nothing of threads: one that may fork() at
/// any moment, and exit() even in a signal handler. The thread takes no signals.
///
/// A fork() parks the thread between two turns, so that either process can go on with the loop. The one that does says
/// so by run(). An exit() sends what has been answered, and parks the thread.
class svc_thread : public boost::intrusive::list_base_hook<> {
public:
    /// `on_fork` asks the owner to call run() soon. It runs just before the fork().
    svc_thread(std::shared_ptr<epoll_loop> event_loop, std::function<void()> on_fork);
    svc_thread(const svc_thread&) = delete;
    svc_thread& operator=(const svc_thread&) = delete;
    ~svc_thread();

    /// Starts the thread in this process, or lets it go on. Throws a `shortage` or std::system_error.
    void run();
    [[nodiscard]] bool is_running() const noexcept { return state_ == state::running; }
    /// Whether the thread is a parent's, and has not been run in this process.
    [[nodiscard]] bool is_inherited() const noexcept { return is_inherited_; }
    /// While this is on, the owner may not come back to run() for long, so a parent's thread goes on by itself.
    void set_owner_busy(bool is_busy) noexcept { is_owner_busy_ = is_busy; }
    /// Waits until the loop has seen what other threads have left for it.
    void flush() noexcept;
    /// Runs `work` here, while the loop stands still.
    void inspect(const std::function<void()>& work);
    /// Flushes, and ends the thread. Returns false if it is another process that has run the loop.
    [[nodiscard]] bool stop() noexcept;

private:
    enum class order : std::uint8_t { none, flush, park, stop };
    enum class state : std::uint8_t { absent, running, parked };

    static void before_fork() noexcept;
    static void in_parent() noexcept;
    static void in_child() noexcept;
    static void at_exit() noexcept;

    void start();
    void serve() noexcept;
    void ask(order next) noexcept;
    /// Returns whether the thread was running.
    bool park() noexcept;
    void resume() noexcept;

    std::shared_ptr<epoll_loop> loop_;
    std::function<void()> on_fork_;
    /// One thread at a time gives orders, and changes the members below.
    std::mutex control_;
    std::atomic<state> state_ = state::absent;
    bool is_inherited_ = false;
    pthread_t thread_{};
    /// This eventfd ends the loop's wait. Unlike a post, it needs neither a lock nor memory.
    int kick_ = -1;
    std::unique_ptr<watch> kick_watch_;
    std::atomic<order> order_ = order::none;
    std::atomic<bool> is_owner_busy_ = false;
    sem_t answered_{};
    sem_t released_{};
};

}  // namespace rpcrdma::detail::c
