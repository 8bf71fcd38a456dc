#pragma once

#include "tools/common/activation.hpp"
#include "tools/common/server_limits.hpp"

#include <rpcrdma/server.hpp>

#include <fmt/core.h>

#include <unistd.h>

#include <future>

namespace tools {

/// Listens on the inherited socket that stands for the address, if there is one.
inline rpcrdma::result<std::vector<rpcrdma::address>> try_listen(rpcrdma::server& server,
                                                                 const rpcrdma::address& local) {
    const std::optional<int> inherited = take_inherited(local);
    if (!inherited) { return server.try_listen(local); }
    auto bound = server.try_listen_on(*inherited, local.scheme);
    ::close(*inherited);
    return bound;
}

/// Throws a std::runtime_error that names `flag`. On a host without IPv6, `::` means 0.0.0.0.
inline std::vector<rpcrdma::address> listen(rpcrdma::server& server, rpcrdma::address local, std::string_view flag) {
    auto bound = try_listen(server, local);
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

/// Waits for a server's executors, which run on other threads. Throws if one of them is stuck.
inline rpcrdma::snapshot statistics_of(const rpcrdma::server& server) {
    constexpr std::chrono::seconds patience{3};
    const auto done = std::make_shared<std::promise<rpcrdma::snapshot>>();
    std::future<rpcrdma::snapshot> taken = done->get_future();
    server.async_statistics([done](boost::system::error_code error, rpcrdma::snapshot seen) {
        if (error) {
            done->set_exception(std::make_exception_ptr(std::system_error{error}));
        } else {
            done->set_value(std::move(seen));
        }
    });
    if (taken.wait_for(patience) != std::future_status::ready) { throw std::runtime_error{"the server is too busy"}; }
    return taken.get();
}

/// Waits for the replies that a server owes, and logs it if some did not leave. Its executors run on other threads.
inline void shut_down(rpcrdma::server& server, const server_limits& limits, const rpcrdma::log_sink& log) {
    bool all_left = false;
    try {
        const auto done = std::make_shared<std::promise<bool>>();
        std::future<bool> drained = done->get_future();
        server.async_shutdown(limits.grace(), [done](boost::system::error_code error) {
            done->set_value(std::error_code{error} != rpcrdma::errc::replies_cut);
        });
        // An executor that is stuck never reports.
        const auto patience = limits.grace() + limits.shutdown_timeout / 20;
        all_left = drained.wait_for(patience) == std::future_status::ready && drained.get();
    } catch (const std::bad_alloc&) { server.close(); }
    if (!all_left && log) {
        log(rpcrdma::log_level::warning,
            "the shutdown cut replies short, so clients will send those calls again; to wait longer, raise "
            "--shutdown-timeout");
    }
}

}  // namespace tools
