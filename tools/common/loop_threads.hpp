#pragma once

#include "tools/common/threads.hpp"

#include <rpcrdma/options.hpp>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <deque>
#include <vector>

namespace tools {

/// Runs each of some loops on a thread of its own, for as long as it lives and then until they have nothing to do.
/// A handler that throws is logged, and its loop goes on.
class loop_threads {
public:
    /// Throws a std::runtime_error if a thread cannot start.
    explicit loop_threads(std::size_t count, const rpcrdma::log_sink& log = {}) {
        while (loops_.size() < count) { loops_.emplace_back(log); }
    }

    [[nodiscard]] std::vector<boost::asio::any_io_executor> executors() {
        std::vector<boost::asio::any_io_executor> all;
        all.reserve(loops_.size());
        for (loop& each : loops_) { all.emplace_back(each.io.get_executor()); }
        return all;
    }

    /// Ends the loops, and leaves the rest of their work undone.
    void stop() noexcept {
        for (loop& each : loops_) { each.io.stop(); }
    }

private:
    struct loop {
        explicit loop(const rpcrdma::log_sink& log) {
            thread = start_thread([this, log] { run(log); });
        }

        void run(const rpcrdma::log_sink& log) {
            while (!io.stopped()) {
                try {
                    io.run();
                } catch (const std::bad_alloc&) {
                    if (log) {
                        log(rpcrdma::log_level::error, "memory ran out, which may have cost a call; raise `ulimit -v`");
                    }
                } catch (const std::exception& failure) {
                    if (log) { log(rpcrdma::log_level::error, failure.what()); }
                }
            }
        }

        boost::asio::io_context io{1};
        std::jthread thread;
        boost::asio::executor_work_guard<boost::asio::io_context::executor_type> running{
            io.get_executor()};  // Ends before the join.
    };

    std::deque<loop> loops_;
};

}  // namespace tools
