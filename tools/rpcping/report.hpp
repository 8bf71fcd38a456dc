#pragma once

#include "histogram.hpp"
#include "settings.hpp"

#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/reply.hpp>
#include <rpcrdma/statistics.hpp>

#include <string>
#include <system_error>

namespace rpcping {

struct failure {
    /// One word for how far the connection or the call came.
    std::string stage;
    /// The cause and the cure.
    std::string message;
};

/// `behind` is why the connection ended, if it did.
failure diagnose(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header,
                 std::error_code behind);

/// What one thread saw, or all of them.
struct outcome {
    using time_point = std::chrono::steady_clock::time_point;

    void add(const outcome& other);
    /// The time from the first call to the last reply.
    [[nodiscard]] double seconds() const noexcept;

    /// It holds only the calls that succeeded.
    histogram latencies;
    std::uint64_t failures = 0;
    std::optional<failure> first_failure;
    time_point first_call = time_point::max();
    time_point last_reply = time_point::min();
    std::optional<rpcrdma::connection_info> connection;
    std::uint32_t granted_credits = 0;
    rpcrdma::counters counters;
};

std::string describe_rate(const call_settings& settings, std::uint64_t calls, double seconds);
/// The summary, which is empty if there never was a connection.
std::string as_text(const call_settings& settings, const outcome& seen);
std::string as_json(const call_settings& settings, const outcome& seen);

}  // namespace rpcping
