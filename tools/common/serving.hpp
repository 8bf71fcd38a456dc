#pragma once

#include <rpcrdma/server.hpp>

#include <future>

namespace tools {

/// Waits for the replies that a server owes, for at most five seconds. Its executors run on other threads.
inline void shut_down(rpcrdma::server& server) {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> drained = done->get_future();
    server.async_shutdown(std::chrono::seconds{5}, [done](boost::system::error_code) { done->set_value(); });
    drained.wait();
}

}  // namespace tools
