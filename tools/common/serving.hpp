#pragma once

#include <rpcrdma/server.hpp>

#include <fmt/core.h>

#include <future>

namespace tools {

/// Throws a std::runtime_error that names `flag`. On a host without IPv6, `::` means 0.0.0.0.
inline std::vector<rpcrdma::address> listen(rpcrdma::server& server, rpcrdma::address local, std::string_view flag) {
    auto bound = server.try_listen(local);
    if (!bound && local.host == "::" && bound.error() == std::errc::address_family_not_supported) {
        local.host = "0.0.0.0";
        bound = server.try_listen(local);
    }
    if (!bound) {
        throw std::runtime_error{
            fmt::format("cannot listen on {}: {} (see {})", to_string(local), bound.error().message(), flag)};
    }
    return std::move(*bound);
}

/// Waits for a server's executors, which run on other threads.
inline rpcrdma::snapshot statistics_of(const rpcrdma::server& server) {
    const auto done = std::make_shared<std::promise<rpcrdma::snapshot>>();
    std::future<rpcrdma::snapshot> taken = done->get_future();
    server.async_statistics([done](boost::system::error_code error, rpcrdma::snapshot seen) {
        if (error) { return done->set_exception(std::make_exception_ptr(std::system_error{error})); }
        done->set_value(std::move(seen));
    });
    return taken.get();
}

/// Waits for the replies that a server owes, for at most five seconds. Its executors run on other threads.
inline void shut_down(rpcrdma::server& server) {
    const auto done = std::make_shared<std::promise<void>>();
    const std::future<void> drained = done->get_future();
    server.async_shutdown(std::chrono::seconds{5}, [done](boost::system::error_code) { done->set_value(); });
    drained.wait();
}

}  // namespace tools
