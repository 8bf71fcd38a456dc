#include "report.hpp"

#include "ping_program.hpp"
#include "tools/common/json.hpp"

#include <rpcrdma/error.hpp>

#include <fmt/format.h>

#include <sys/resource.h>

#include <algorithm>
#include <cmath>

namespace rpcping {
namespace {

namespace json = boost::json;
using rpcrdma::counters;
using rpcrdma::errc;
using tools::with_decimals;

std::string_view stage_of(std::error_code error) {
    if (error.category() != rpcrdma::error_category()) { return "connect"; }
    switch (static_cast<errc>(error.value())) {
    case errc::host_not_found: return "address";
    case errc::rpcbind_unreachable:
    case errc::not_registered: return "rpcbind";
    case errc::no_device:
    case errc::verbs_left_out:
    case errc::no_device_for_address:
    case errc::device_too_small:
    case errc::windows_unsupported: return "device";
    case errc::memlock_exhausted:
    case errc::pin_budget_exhausted:
    case errc::registration_failed:
    case errc::pool_exhausted:
    case errc::out_of_memory: return "memory";
    case errc::descriptors_exhausted:
    case errc::threads_exhausted: return "limit";
    case errc::bad_source:
    case errc::no_route: return "route";
    case errc::connection_refused:
    case errc::connection_rejected:
    case errc::stale_connection:
    case errc::queue_pair_failed:
    case errc::parameters_refused:
    case errc::connect_timed_out: return "connect";
    case errc::kerberos_left_out:
    case errc::kerberos_failed:
    case errc::no_ticket:
    case errc::no_kdc:
    case errc::unknown_service:
    case errc::wrong_key:
    case errc::clock_skew: return "kerberos";
    case errc::not_iwarp:
    case errc::handshake_timed_out:
    case errc::handshake_failed: return "handshake";
    default: return "call";
    }
}

std::string detail_of(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header) {
    const auto [low, high] = header.versions;
    const std::string versions =
        low == high ? fmt::format("version {}", low) : fmt::format("versions {} to {}", low, high);
    if (error == errc::version_unavailable) {
        return fmt::format("it serves {} of program {}, so choose with --version", versions, settings.program);
    }
    if (error == errc::wrong_transport_version || error == errc::wrong_rpc_version) { return "it speaks " + versions; }
    if (error == errc::auth_error) {
        if (header.auth == rpcrdma::auth_status::too_weak) { return "it wants another level, so choose with --sec"; }
        return settings.security.level >= rpcrdma::security::krb5 ? "it may not take Kerberos" : "";
    }
    if (error == errc::unknown_service) { return "--service names another than nfs@HOST"; }
    if (error == errc::program_unavailable) {
        return settings.program == ping::program ? "--op needs `rpcping serve`; for an NFS server leave it out"
                                                 : fmt::format("--program is {}", settings.program);
    }
    if (error == errc::procedure_unavailable || error == errc::garbage_arguments) {
        return "--procedure must name one that takes no arguments";
    }
    if (error == errc::timed_out || error == errc::timed_out_unsent || error == errc::connect_timed_out) {
        return fmt::format("--timeout is {} ms", settings.timeout.count());
    }
    if (rlimit limit{}; error == errc::memlock_exhausted && ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        return fmt::format("`ulimit -l` is {}",
                           limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur / 1024));
    }
    return {};
}

double per_second(std::uint64_t amount, double seconds) noexcept {
    return seconds > 0 ? static_cast<double>(amount) / seconds : 0;
}

double microseconds(const outcome& seen, double percent) noexcept {
    return std::chrono::duration<double, std::micro>{seen.latencies.percentile(percent)}.count();
}

std::string_view name_of(operation op) noexcept { return operation_names[static_cast<std::size_t>(op)]; }

std::string forms(std::uint64_t inline_count, std::uint64_t chunk_count, std::string_view chunk,
                  std::uint64_t long_count, std::string_view long_form) {
    std::vector<std::string> used;
    if (inline_count > 0) { used.push_back(fmt::format("{} inline", inline_count)); }
    if (chunk_count > 0) { used.push_back(fmt::format("{} with a {} chunk", chunk_count, chunk)); }
    if (long_count > 0) { used.push_back(fmt::format("{} long, in a {} chunk", long_count, long_form)); }
    return used.empty() ? "none" : fmt::format("{}", fmt::join(used, ", "));
}

json::value negotiated_json(const outcome& seen) {
    if (!seen.connection) { return nullptr; }
    const rpcrdma::connection_info& info = *seen.connection;
    return json::object{
        {"device", info.device},
        {"inline_send_bytes", info.inline_send_bytes},
        {"inline_receive_bytes", info.inline_receive_bytes},
        {"credits", seen.granted_credits},
        {"max_inline_data", info.max_inline_data},
        {"windows", info.windows},
        {"remote_invalidation", info.remote_invalidation},
        {"crc", info.crc},
        {"verbs_failure", info.verbs_failure ? json::value(info.verbs_failure.message()) : json::value()}};
}

json::value latency_json(const outcome& seen) {
    const auto at = [&](double percent) { return with_decimals(microseconds(seen, percent), 2); };
    return json::object{{"min", at(0)}, {"p50", at(50)}, {"p99", at(99)}, {"max", at(100)}};
}

json::value error_json(const std::optional<failure>& error) {
    if (!error) { return nullptr; }
    return json::object{{"stage", error->stage}, {"message", error->message}};
}

}  // namespace

failure diagnose(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header,
                 std::error_code behind) {
    std::string detail = detail_of(settings, error, header);
    if (behind && error == errc::connection_lost) { detail = behind.message(); }
    if (behind && error == errc::timed_out_unsent) { detail += "; the last connection failed: " + behind.message(); }
    return {std::string{stage_of(error)},
            detail.empty() ? error.message() : fmt::format("{} ({})", error.message(), detail)};
}

void outcome::add(const outcome& other) {
    latencies.add(other.latencies);
    failures += other.failures;
    if (!first_failure) { first_failure = other.first_failure; }
    first_call = std::min(first_call, other.first_call);
    last_reply = std::max(last_reply, other.last_reply);
    if (!connection) { connection = other.connection; }
    granted_credits = std::max(granted_credits, other.granted_credits);
    counters += other.counters;
}

double outcome::seconds() const noexcept {
    return latencies.size() > 0 ? std::chrono::duration<double>{last_reply - first_call}.count() : 0;
}

std::string describe_rate(const call_settings& settings, std::uint64_t calls, double seconds) {
    const double rate = per_second(calls, seconds);
    std::string text = fmt::format("{:.{}f} calls/s", rate, rate < 100 ? 1 : 0);
    if (settings.bytes_per_call() > 0) {
        text += fmt::format(", {:.1f} MB/s", rate * static_cast<double>(settings.bytes_per_call()) / 1e6);
    }
    return text;
}

std::string as_text(const call_settings& settings, const outcome& seen) {
    if (!seen.connection) { return {}; }
    const rpcrdma::connection_info& info = *seen.connection;
    const counters& counts = seen.counters;
    std::string text;
    const auto line = [&](std::string_view label, const std::string& value) {
        text += fmt::format("{:<12}{}\n", label, value);
    };

    line("server",
         fmt::format("{}, program {} version {}", to_string(info.remote), settings.program, settings.version));
    line("provider", fmt::format("{} on {}{}{}{}", to_string(info.remote.scheme), info.device,
                                 info.windows ? ", memory windows" : "",
                                 info.remote_invalidation ? ", remote invalidation" : "", info.crc ? ", CRC" : ""));
    if (info.verbs_failure && info.verbs_failure != std::errc::no_such_device) {
        line("not verbs", info.verbs_failure.message());
    }
    if (info.remote.scheme != rpcrdma::transport::tcp) {
        line("negotiated", fmt::format("inline {} out and {} in, credits {}, inline data {}", info.inline_send_bytes,
                                       info.inline_receive_bytes, seen.granted_credits, info.max_inline_data));
    }
    const std::string what = settings.op == operation::null
                                 ? fmt::format("procedure {}", settings.procedure)
                                 : fmt::format("{} of {} bytes", name_of(settings.op), settings.size);
    line("result", fmt::format("{}: {} {} in {:.3f} s, {} failed", what, seen.latencies.size(),
                               settings.verify ? "verified" : "answered", seen.seconds(), seen.failures));
    if (seen.latencies.size() == 0) { return text; }
    line("rate", describe_rate(settings, seen.latencies.size(), seen.seconds()));
    line("latency", fmt::format("min {:.1f}, p50 {:.1f}, p99 {:.1f}, max {:.1f} us", microseconds(seen, 0),
                                microseconds(seen, 50), microseconds(seen, 99), microseconds(seen, 100)));
    line("calls", forms(counts.inline_calls, counts.read_chunk_calls, "Read", counts.long_calls, "position-zero"));
    line("replies", forms(counts.inline_replies, counts.write_chunk_replies, "Write", counts.long_replies, "Reply"));
    return text;
}

std::string as_json(const call_settings& settings, const outcome& seen) {
    const rpcrdma::address& server = seen.connection ? seen.connection->remote : settings.server;
    const std::uint64_t calls = seen.latencies.size();
    const json::object report{
        {"transport", to_string(server.scheme)},
        {"server", to_string(server)},
        {"program", settings.program},
        {"version", settings.version},
        {"op", name_of(settings.op)},
        {"size", settings.size},
        {"threads", settings.threads},
        {"depth", settings.depth},
        {"calls", calls},
        {"failures", seen.failures},
        {"seconds", with_decimals(seen.seconds(), 6)},
        {"calls_per_second", with_decimals(per_second(calls, seen.seconds()), 1)},
        {"bytes_per_second", std::llround(per_second(calls * settings.bytes_per_call(), seen.seconds()))},
        {"latency_us", latency_json(seen)},
        {"negotiated", negotiated_json(seen)},
        {"counters", tools::parse_json(to_json(seen.counters))},
        {"error", error_json(seen.first_failure)}};
    return tools::json_text(report) + '\n';
}

}  // namespace rpcping
