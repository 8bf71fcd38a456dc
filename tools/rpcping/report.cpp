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

/// For a call that the server has refused to run.
std::string refusal_detail(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header) {
    const auto [low, high] = header.versions;
    const std::string versions =
        low == high ? fmt::format("version {}", low) : fmt::format("versions {} to {}", low, high);
    if (error == errc::version_unavailable && settings.nfs) {
        return fmt::format(
            "it serves {} of NFS, and --export needs version 3; without --export, --version {} times NULL calls",
            versions, high);
    }
    if (error == errc::version_unavailable) {
        return fmt::format("it serves {} of program {}, so choose with --version", versions, settings.program);
    }
    if (error == errc::wrong_transport_version || error == errc::wrong_rpc_version) { return "it speaks " + versions; }
    if (error == errc::auth_error) {
        if (header.auth == rpcrdma::auth_status::too_weak) { return "it wants another level, so choose with --sec"; }
        return settings.security.level >= rpcrdma::security::krb5 ? "it may not take Kerberos" : "";
    }
    if (error == errc::program_unavailable) {
        if (settings.nfs) { return "it is no NFS server"; }
        return settings.program == ping::program ? "--op needs `rpcping serve`, or --export for an NFS server"
                                                 : fmt::format("--program is {}", settings.program);
    }
    if (!settings.nfs && (error == errc::procedure_unavailable || error == errc::garbage_arguments)) {
        return "--procedure must name one that takes no arguments";
    }
    return {};
}

std::string detail_of(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header) {
    if (error == errc::unknown_service) {
        return settings.security.service ? "--service is " + *settings.security.service
                                         : "--service names another than nfs@" + settings.server.host;
    }
    if (error == errc::timed_out || error == errc::timed_out_unsent || error == errc::connect_timed_out) {
        return fmt::format("--timeout is {} ms", settings.timeout.count());
    }
    if (rlimit limit{}; error == errc::memlock_exhausted && ::getrlimit(RLIMIT_MEMLOCK, &limit) == 0) {
        return fmt::format("`ulimit -l` is {}",
                           limit.rlim_cur == RLIM_INFINITY ? "unlimited" : std::to_string(limit.rlim_cur / 1024));
    }
    return refusal_detail(settings, error, header);
}

double per_second(std::uint64_t amount, double seconds) noexcept {
    return seconds > 0 ? static_cast<double>(amount) / seconds : 0;
}

std::string describe_call(const call_settings& settings) {
    if (settings.op == operation::null) { return fmt::format("procedure {}", settings.procedure); }
    if (!settings.moves_data()) { return std::string{name_of(settings.op)}; }
    return fmt::format("{} of {} bytes", name_of(settings.op), settings.size);
}

std::string describe_file(const nfs_facts& facts) {
    std::string text = facts.file;
    if (facts.files > 1) { text += fmt::format(" and {} more", facts.files - 1); }
    if (facts.file_size == 0) { return text; }
    return text + fmt::format(", {} bytes{}", facts.file_size, facts.is_scratch ? ", made for this run" : " of it");
}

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
    const auto at = [&](double percent) { return with_decimals(seen.latency_us(percent), 2); };
    return json::object{{"min", at(0)}, {"p50", at(50)}, {"p99", at(99)}, {"max", at(100)}};
}

json::value nfs_json(const call_settings& settings, const std::optional<nfs_facts>& facts) {
    if (!settings.nfs || !facts) { return nullptr; }
    return json::object{{"export", settings.nfs->export_path},
                        {"file", facts->file},
                        {"files", facts->files},
                        {"scratch", facts->is_scratch},
                        {"file_size", facts->file_size},
                        {"rtmax", facts->rtmax},
                        {"wtmax", facts->wtmax}};
}

/// The time of the first call by the calendar, which lines a run up with what the server has recorded.
json::value start_json(const outcome& seen) {
    if (!seen.connection) { return nullptr; }
    const auto start = std::chrono::system_clock::now() - (std::chrono::steady_clock::now() - seen.first_call);
    return std::chrono::duration_cast<std::chrono::microseconds>(start.time_since_epoch()).count();
}

}  // namespace

failure diagnose(const call_settings& settings, std::error_code error, const rpcrdma::reply_header& header,
                 std::error_code behind) {
    std::string detail = detail_of(settings, error, header);
    if (behind && error == errc::connection_lost) { detail = behind.message(); }
    if (behind && error == errc::timed_out_unsent) { detail += "; the last connection failed: " + behind.message(); }
    return {stage_of(error), detail.empty() ? error.message() : fmt::format("{} ({})", error.message(), detail)};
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

double outcome::calls_per_second() const noexcept { return per_second(latencies.size(), seconds()); }

double outcome::latency_us(double percent) const noexcept {
    return std::chrono::duration<double, std::micro>{latencies.percentile(percent)}.count();
}

std::string describe_rate(const call_settings& settings, std::uint64_t calls, double seconds) {
    const double rate = per_second(calls, seconds);
    std::string text = fmt::format("{:.{}f} calls/s", rate, rate < 100 ? 1 : 0);
    if (settings.bytes_per_call() > 0) {
        text += fmt::format(", {:.1f} MB/s", rate * static_cast<double>(settings.bytes_per_call()) / 1e6);
    }
    return text;
}

std::string labelled(std::string_view label, const std::string& value) {
    return fmt::format("{:<12}{}\n", label, value);
}

std::string heading(const call_settings& settings, const outcome& seen) {
    if (!seen.connection) { return {}; }
    const rpcrdma::connection_info& info = *seen.connection;
    std::string text = labelled(
        "server", fmt::format("{}, program {} version {}", to_string(info.remote), settings.program, settings.version));
    text += labelled("provider",
                     fmt::format("{} on {}{}{}{}", to_string(info.remote.scheme), info.device,
                                 info.windows ? ", memory windows" : "",
                                 info.remote_invalidation ? ", remote invalidation" : "", info.crc ? ", CRC" : ""));
    if (info.verbs_failure && info.verbs_failure != std::errc::no_such_device) {
        text += labelled("not verbs", info.verbs_failure.message());
    }
    if (info.remote.scheme != rpcrdma::transport::tcp) {
        text += labelled("negotiated",
                         fmt::format("inline {} out and {} in, credits {}, inline data {}", info.inline_send_bytes,
                                     info.inline_receive_bytes, seen.granted_credits, info.max_inline_data));
    }
    if (seen.nfs) {
        text += labelled("export", fmt::format("{}, rtmax {}, wtmax {}", settings.nfs.value().export_path,
                                               seen.nfs->rtmax, seen.nfs->wtmax));
        text += labelled("file", describe_file(*seen.nfs));
    }
    return text;
}

std::string as_text(const call_settings& settings, const outcome& seen) {
    if (!seen.connection) { return {}; }
    const counters& counts = seen.counters;
    std::string text = heading(settings, seen);
    text += labelled("result",
                     fmt::format("{}: {} {} in {:.3f} s, {} failed", describe_call(settings), seen.latencies.size(),
                                 settings.verify ? "verified" : "answered", seen.seconds(), seen.failures));
    if (seen.latencies.size() == 0) { return text; }
    text += labelled("rate", describe_rate(settings, seen.latencies.size(), seen.seconds()));
    text += labelled("latency", fmt::format("min {:.1f}, p50 {:.1f}, p99 {:.1f}, max {:.1f} us", seen.latency_us(0),
                                            seen.latency_us(50), seen.latency_us(99), seen.latency_us(100)));
    text += labelled("calls",
                     forms(counts.inline_calls, counts.read_chunk_calls, "Read", counts.long_calls, "position-zero"));
    text += labelled("replies",
                     forms(counts.inline_replies, counts.write_chunk_replies, "Write", counts.long_replies, "Reply"));
    return text;
}

json::object as_json(const call_settings& settings, const outcome& seen) {
    const rpcrdma::address& server = seen.connection ? seen.connection->remote : settings.server;
    const std::uint64_t calls = seen.latencies.size();
    return {{"transport", to_string(server.scheme)},
            {"server", to_string(server)},
            {"program", settings.program},
            {"version", settings.version},
            {"op", name_of(settings.op)},
            {"size", settings.size},
            {"threads", settings.threads},
            {"depth", settings.depth},
            {"calls", calls},
            {"failures", seen.failures},
            {"started_at_us", start_json(seen)},
            {"seconds", with_decimals(seen.seconds(), 6)},
            {"calls_per_second", with_decimals(seen.calls_per_second(), 1)},
            {"bytes_per_second", std::llround(per_second(calls * settings.bytes_per_call(), seen.seconds()))},
            {"latency_us", latency_json(seen)},
            {"negotiated", negotiated_json(seen)},
            {"counters", tools::parse_json(to_json(seen.counters))},
            {"nfs", nfs_json(settings, seen.nfs)},
            {"error", as_json(seen.first_failure)}};
}

json::value as_json(const std::optional<failure>& error) {
    if (!error) { return nullptr; }
    return json::object{{"stage", error->stage}, {"message", error->message}};
}

}  // namespace rpcping
