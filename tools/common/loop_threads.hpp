#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

#include <deque>
#include <thread>
#include <vector>

namespace tools {

/// Runs each of some loops on a thread of its own, for as long as it lives and then until they have nothing to do.
class loop_threads {
public:
    explicit loop_threads(std::size_t count) : loops_(count) {}

    [[nodiscard]] std::vector<boost::asio::any_io_executor> executors() {
        std::vector<boost::asio::any_io_executor> all;
        all.reserve(loops_.size());
        for (loop& each : loops_) { all.emplace_back(each.io.get_executor()); }
        return all;
    }

private:
    struct loop {
        loop() {
            thread = std::jthread{[this] { io.run(); }};
        }

        boost::asio::io_context io{1};
        std::jthread thread;
        boost::asio::executor_work_guard<boost::asio::io_context::executor_type> running{
            io.get_executor()};  // Ends before the join.
    };

    std::deque<loop> loops_;
};

}  // namespace tools
