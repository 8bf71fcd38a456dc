#include "transport/support/escape.hpp"

#include <rpcrdma/statistics.hpp>

// Boost.JSON is compiled here, in a namespace of its own, so that a program can link the static library together
// with its own copy of Boost.JSON.
#define json rpcrdma_json  // NOLINT(readability-identifier-naming): it replaces the namespace's name.
#include <boost/json/src.hpp>
#undef json

#include <fmt/format.h>

#include <array>

namespace rpcrdma {
namespace {

namespace json = boost::rpcrdma_json;

struct field {
    std::uint64_t counters::* member;
    std::string_view name;
    std::string_view help;
};

constexpr auto fields = std::to_array<field>({
    {&counters::connections, "connections", "Connections that opened"},
    {&counters::reconnects, "reconnects", "Connections that took the place of a lost one"},
    {&counters::calls, "calls", "Calls of every form"},
    {&counters::inline_calls, "inline_calls", "Calls with no Read chunk"},
    {&counters::read_chunk_calls, "read_chunk_calls", "Calls with a Read chunk"},
    {&counters::long_calls, "long_calls", "Calls in a position-zero Read chunk"},
    {&counters::inline_replies, "inline_replies", "Replies that used no chunk"},
    {&counters::write_chunk_replies, "write_chunk_replies", "Replies that used a Write chunk"},
    {&counters::long_replies, "long_replies", "Replies in a Reply chunk"},
    {&counters::bad_messages, "bad_messages", "Messages that were dropped or refused"},
    {&counters::read_chunk_bytes, "read_chunk_bytes", "Bytes offered in Read chunks"},
    {&counters::write_chunk_bytes, "write_chunk_bytes", "Bytes offered in Write chunks"},
    {&counters::reply_chunk_bytes, "reply_chunk_bytes", "Bytes offered in Reply chunks"},
    {&counters::written_bytes, "written_bytes", "Bytes put into Write and Reply chunks"},
    {&counters::copied_bytes, "copied_bytes", "Bulk data that had to be copied"},
    {&counters::registrations, "registrations", "Segments registered for the peer"},
    {&counters::remote_invalidations, "remote_invalidations", "Segments invalidated by a reply"},
    {&counters::local_invalidations, "local_invalidations", "Segments invalidated by their owner"},
    {&counters::credit_waits, "credit_waits", "Calls that waited for the peer's grant"},
    {&counters::slot_waits, "slot_waits", "Calls that waited for our own limit"},
    {&counters::send_context_waits, "send_context_waits", "Work requests that waited for the send queue"},
    {&counters::memory_waits, "memory_waits", "Calls and replies that waited for memory"},
    {&counters::send_posts, "send_posts", "Batches posted to the send queue"},
    {&counters::receive_posts, "receive_posts", "Batches of Receives posted"},
    {&counters::signaled_requests, "signaled_requests", "Work requests that asked for a completion"},
    {&counters::inline_data_sends, "inline_data_sends", "Sends that travelled inside their work request"},
    {&counters::device_events, "device_events", "Asynchronous events of RDMA devices"},
});
static_assert(fields.size() * sizeof(std::uint64_t) == sizeof(counters), "a counter has no name");

constexpr auto uses = std::to_array<std::pair<std::uint64_t memory_gauges::*, std::string_view>>({
    {&memory_gauges::receives, "receives"},
    {&memory_gauges::calls, "calls"},
    {&memory_gauges::reserved, "reserved"},
    {&memory_gauges::replies, "replies"},
    {&memory_gauges::cached_replies, "cached_replies"},
});
static_assert(uses.size() * sizeof(std::uint64_t) == sizeof(memory_gauges), "a use has no name");

json::object json_of(const counters& counts) {
    json::object object;
    for (const field& each : fields) { object.emplace(each.name, counts.*each.member); }
    return object;
}

json::object json_of(const connection_info& info) {
    return {{"local", detail::printable(to_string(info.local))},
            {"remote", detail::printable(to_string(info.remote))},
            {"device", detail::printable(info.device)},
            {"inline_send_bytes", info.inline_send_bytes},
            {"inline_receive_bytes", info.inline_receive_bytes},
            {"credits", info.credits},
            {"max_inline_data", info.max_inline_data},
            {"windows", info.windows},
            {"remote_invalidation", info.remote_invalidation},
            {"crc", info.crc},
            {"reverse_credits", info.reverse_credits},
            {"verbs_failure", info.verbs_failure ? json::value(info.verbs_failure.message()) : json::value()},
            {"read_depth", info.read_depth}};
}

json::object json_of(const snapshot& seen) {
    json::array connections;
    for (const connection_snapshot& each : seen.connections) {
        connections.push_back(
            json::object{{"id", each.id}, {"info", json_of(each.info)}, {"counts", json_of(each.counts)}});
    }
    json::object memory;
    for (const auto& [member, name] : uses) { memory.emplace(name, seen.memory.*member); }
    json::array hosts;
    for (const host_snapshot& each : seen.hosts) {
        hosts.push_back(json::object{{"host", detail::printable(each.host)},
                                     {"connections", each.connections},
                                     {"held_bytes", each.held_bytes}});
    }
    json::array latencies;
    for (const latency_histogram& each : seen.latencies) {
        latencies.push_back(json::object{{"program", each.program},
                                         {"version", each.version},
                                         {"procedure", each.procedure},
                                         {"buckets", json::array(each.buckets.begin(), each.buckets.end())},
                                         {"total_ns", each.total_ns}});
    }
    return {{"total", json_of(seen.total)},
            {"pinned_bytes", seen.pinned_bytes},
            {"connections", std::move(connections)},
            {"open_connections", seen.open_connections},
            {"memory", std::move(memory)},
            {"max_held_bytes", seen.max_held_bytes},
            {"hosts", std::move(hosts)},
            {"latencies", std::move(latencies)}};
}

/// Quotes the value of a Prometheus label.
std::string quoted_label(std::string_view text) {
    std::string out = "\"";
    for (const char each : detail::printable(text)) {
        if (each == '"' || each == '\\') { out += '\\'; }
        out += each;
    }
    return out + '"';
}

std::string labels_of(const connection_snapshot& each) {
    return fmt::format(R"({{id="{}",remote={},device={}}})", each.id, quoted_label(to_string(each.info.remote)),
                       quoted_label(each.info.device));
}

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
    return fmt::format("# HELP {0} {2}.\n# TYPE {0} {1}\n", name, type, help);
}

std::string gauge(std::string_view name, std::string_view help, std::uint64_t value) {
    return heading(name, "gauge", help) + fmt::format("{} {}\n", name, value);
}

std::string memory_series(const snapshot& seen) {
    std::string text = gauge("rpcrdma_max_held_bytes", "The limit on memory held for clients", seen.max_held_bytes);
    text += heading("rpcrdma_held_bytes", "gauge", "Memory held for clients, by use");
    for (const auto& [member, name] : uses) {
        text += fmt::format("rpcrdma_held_bytes{{use=\"{}\"}} {}\n", name, seen.memory.*member);
    }
    std::string held = heading("rpcrdma_host_held_bytes", "gauge", "Memory held for the hosts that hold most");
    std::string open = heading("rpcrdma_host_connections", "gauge", "Connections of the hosts that hold most");
    for (const host_snapshot& each : seen.hosts) {
        held += fmt::format("rpcrdma_host_held_bytes{{host={}}} {}\n", quoted_label(each.host), each.held_bytes);
        open += fmt::format("rpcrdma_host_connections{{host={}}} {}\n", quoted_label(each.host), each.connections);
    }
    return seen.hosts.empty() ? text : text + held + open;
}

std::string latency_series(const latency_histogram& times) {
    const std::string labels =
        fmt::format(R"(program="{}",version="{}",procedure="{}")", times.program, times.version, times.procedure);
    std::string text;
    std::uint64_t calls = 0;
    for (std::size_t index = 0; index < times.buckets.size(); ++index) {
        calls += times.buckets[index];
        const std::string bound =
            index < latency_bounds_us.size() ? fmt::to_string(latency_bounds_us[index] / 1e6) : "+Inf";
        text += fmt::format("rpcrdma_call_duration_seconds_bucket{{{},le=\"{}\"}} {}\n", labels, bound, calls);
    }
    return text +
           fmt::format("rpcrdma_call_duration_seconds_sum{{{0}}} {1}\nrpcrdma_call_duration_seconds_count{{{0}}} {2}\n",
                       labels, static_cast<double>(times.total_ns) / 1e9, calls);
}

}  // namespace

counters& operator+=(counters& sum, const counters& more) noexcept {
    for (const field& each : fields) { sum.*each.member += more.*each.member; }
    return sum;
}

std::string to_json(const counters& counts) { return json::serialize(json_of(counts)); }

std::string to_json(const snapshot& seen) { return json::serialize(json_of(seen)); }

std::string to_prometheus(const snapshot& seen) {
    std::vector<std::string> labels;
    labels.reserve(seen.connections.size());
    for (const connection_snapshot& each : seen.connections) { labels.push_back(labels_of(each)); }

    std::string text = gauge("rpcrdma_pinned_bytes", "Memory registered for pools and arenas", seen.pinned_bytes);
    text += gauge("rpcrdma_open_connections", "Connections that are open", seen.open_connections);
    if (seen.max_held_bytes > 0) { text += memory_series(seen); }
    if (!seen.latencies.empty()) {
        text += heading("rpcrdma_call_duration_seconds", "histogram",
                        "From the start of a call's handler until its answer");
    }
    for (const latency_histogram& each : seen.latencies) { text += latency_series(each); }
    for (const field& each : fields) {
        const std::string total = fmt::format("rpcrdma_{}_total", each.name);
        text += heading(total, "counter", each.help) + fmt::format("{} {}\n", total, seen.total.*each.member);
        if (labels.empty() || each.member == &counters::connections) { continue; }
        const std::string one = fmt::format("rpcrdma_connection_{}_total", each.name);
        text += heading(one, "counter", each.help);
        for (std::size_t index = 0; index < labels.size(); ++index) {
            text += fmt::format("{}{} {}\n", one, labels[index], seen.connections[index].counts.*each.member);
        }
    }
    return text;
}

}  // namespace rpcrdma
