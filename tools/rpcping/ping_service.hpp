#pragma once

#include "ping_program.hpp"

#include <rpcrdma/request.hpp>

#include <atomic>
#include <chrono>
#include <functional>

namespace rpcping {

/// Where PING_READ cuts its result.
inline constexpr std::uint32_t max_read_bytes = 2 << 20;

/// PING_READ's pattern, which is made once and handed out in slices.
class pattern {
public:
    explicit pattern(std::size_t max_bytes);
    [[nodiscard]] rpcrdma::xdr::bytes at(std::uint32_t offset, std::size_t size) const noexcept {
        return memory_.slice(offset % ping::pattern_period, size);
    }

private:
    rpcrdma::xdr::bytes memory_;
};

std::uint32_t crc32c(const rpcrdma::xdr::bytes& data) noexcept;

/// Serves ping.x. Safe to use from any thread.
class ping_service {
public:
    /// Runs the function after that time, on any thread, or destroys it.
    using scheduler = std::function<void(std::chrono::milliseconds, std::function<void()>)>;

    explicit ping_service(scheduler later) : later_{std::move(later)} {}

    void operator()(rpcrdma::request call);

private:
    void delay(rpcrdma::request call);

    scheduler later_;
    pattern pattern_{max_read_bytes};
    std::atomic<std::uint32_t> delays_started_ = 0;
};

}  // namespace rpcping
