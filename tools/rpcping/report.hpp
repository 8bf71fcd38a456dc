#pragma once

#include "histogram.hpp"
#include "settings.hpp"

#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/reply.hpp>
#include <rpcrdma/statistics.hpp>

#include <boost/json/fwd.hpp>

#include <stdexcept>
#include <string>
#include <system_error>

namespace rpcping {

struct failure {
    /// One word for how far the connection or the call came. It is a literal.
    std::string_view stage;
    /// The cause and the cure.
    std::string message;
};

inline failure interruption() { return {"call", "interrupted before any reply came"}; }

/// Ends a run before its timed calls, or after them.
class run_failure : public std::runtime_error {
public:
    explicit run_failure(const failure& cause) : std::runtime_error{cause.message}, stage_{cause.stage} {}
    run_failure(std::string_view stage, const std::string& message) : std::runtime_error{message}, stage_{stage} {}

    [[nodiscard]] failure cause() const { return {stage_, what()}; }

private:
    std::string_view stage_;
};

/// `behind` is why the connection ended, if it did.
failure diagnose(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header,
                 std::error_code behind);

/// What the calls of NFS went to.
struct nfs_facts {
    /// The path on the server. Of several files it is the first.
    std::string file;
    std::size_t files = 0;
    /// Whether rpcping made it.
    bool is_scratch = false;
    /// How much of it READ and WRITE went round.
    std::uint64_t file_size = 0;
    std::uint32_t rtmax = 0;
    std::uint32_t wtmax = 0;
};

/// What one thread saw, or all of them.
struct outcome {
    using time_point = std::chrono::steady_clock::time_point;

    void add(const outcome& other);
    /// The time from the first call to the last reply.
    [[nodiscard]] double seconds() const noexcept;
    [[nodiscard]] double calls_per_second() const noexcept;
    [[nodiscard]] double latency_us(double percent) const noexcept;

    /// It holds only the calls that succeeded.
    histogram latencies;
    std::uint64_t failures = 0;
    std::optional<failure> first_failure;
    time_point first_call = time_point::max();
    time_point last_reply = time_point::min();
    std::optional<rpcrdma::connection_info> connection;
    std::uint32_t granted_credits = 0;
    rpcrdma::counters counters;
    std::optional<nfs_facts> nfs;
};

std::string describe_rate(const call_settings& settings, std::uint64_t calls, double seconds);
/// One line of a summary.
std::string labelled(std::string_view label, const std::string& value);
/// The server, the connection and the file. Like the summary, it is empty if there never was a connection.
std::string heading(const call_settings& settings, const outcome& seen);
std::string as_text(const call_settings& settings, const outcome& seen);
boost::json::object as_json(const call_settings& settings, const outcome& seen);
boost::json::value as_json(const std::optional<failure>& error);

}  // namespace rpcping
