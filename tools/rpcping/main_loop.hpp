#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

#include <csignal>

namespace rpcping {

/// Where the main thread waits: for its own calls, for the workers, and for a signal to end the run.
class main_loop {
public:
    /// From now on a signal does not end the process, which may have a summary to print and a file to remove.
    void catch_signals() {
        signals_.add(SIGINT);
        signals_.add(SIGTERM);
        // `nohup` ignores it, so that the run goes on.
        if (struct sigaction old{}; ::sigaction(SIGHUP, nullptr, &old) == 0 && old.sa_handler != SIG_IGN) {
            signals_.add(SIGHUP);
        }
        signals_.async_wait([this](boost::system::error_code, int) { is_interrupted_ = true; });
    }

    [[nodiscard]] bool is_interrupted() const noexcept { return is_interrupted_; }
    [[nodiscard]] boost::asio::io_context::executor_type executor() noexcept { return io_.get_executor(); }

    /// Runs handlers until the condition holds or the deadline passes, and returns whether it holds.
    template <class Condition>
    bool run_until(Condition holds,
                   std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max()) {
        // Restarting before each look loses no wake().
        for (io_.restart(); !holds(); io_.restart()) {
            if (std::chrono::steady_clock::now() >= deadline) { return false; }
            io_.run_one_until(deadline);
        }
        return true;
    }
    /// Makes run_until() look at its condition. It is safe from any thread, and needs no memory.
    void wake() noexcept { io_.stop(); }

private:
    boost::asio::io_context io_;
    boost::asio::executor_work_guard<boost::asio::io_context::executor_type> work_{io_.get_executor()};
    boost::asio::signal_set signals_{io_};
    bool is_interrupted_ = false;
};

}  // namespace rpcping
