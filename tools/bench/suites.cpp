#include "suites.hpp"

#include <functional>

namespace bench {
namespace {

using rpcrdma::transport;

constexpr std::uint32_t kibibyte = 1024;
constexpr std::uint32_t mebibyte = 1024 * kibibyte;

using change = std::function<void(workload&)>;

workload changed(workload load, const change& apply) {
    apply(load);
    return load;
}

change thresholds(std::uint32_t bytes) {
    return [bytes](workload& load) { load.options.inline_send_bytes = load.options.inline_receive_bytes = bytes; };
}

comparison against_peers(std::string name, const workload& load) {
    const bool on_device = load.scheme == transport::verbs;
    comparison made{std::move(name), {{"raw TCP", &raw_tcp, load}, {std::string{to_string(load.scheme)}, &ours, load}}};
    // perftest sometimes hangs on the software devices when it sleeps.
    if (on_device && load.polls) {
        made.entries.front() = {load.is_latency() ? "ib_send_lat" : "ib_write_bw", &perftest, load};
    }
    if (load.options.crc) { return made; }
    made.entries.push_back({"tcp", &ours, changed(load, [](workload& each) { each.scheme = transport::tcp; })});
    if (!load.from_file) { made.entries.push_back({"libtirpc", &tirpc, load}); }
    return made;
}

/// Three processes share two cores, so none polls.
comparison against_direct(std::string name, workload load) {
    load.polls = false;
    return {std::move(name), {{"direct", &ours, load}, {"gateway", &through_gateway, load}}};
}

comparison with_many_clients(std::string name, const workload& load) {
    const workload on_tcp = changed(load, [](workload& each) { each.scheme = transport::tcp; });
    return {std::move(name), {{"raw TCP", &many_sockets, load}, {"iwarp", &ours, load}, {"tcp", &ours, on_tcp}}};
}

comparison beside_greedy(std::string name, const workload& load) {
    const workload on_tcp = changed(load, [](workload& each) { each.scheme = transport::tcp; });
    return {std::move(name),
            {{"alone", &polite_alone, load},
             {"iwarp", &polite_beside_greedy, load},
             {"tcp", &polite_beside_greedy, on_tcp}}};
}

comparison variants(std::string name, const workload& load, const std::vector<std::pair<const char*, change>>& ways) {
    comparison made{std::move(name), {}};
    for (const auto& [label, apply] : ways) { made.entries.push_back({label, &ours, changed(load, apply)}); }
    return made;
}

void unchanged(workload& /*load*/) {}

}  // namespace

std::vector<comparison> wire_suite(transport scheme) {
    const workload reads{.op = operation::read, .size = mebibyte, .depth = 4, .scheme = scheme};
    const workload writes = changed(reads, [](workload& load) { load.op = operation::write; });
    if (scheme == transport::verbs) {
        return {against_peers("NULL round trip, polling", {.scheme = scheme}),
                against_peers("NULL round trip, sleeping", {.polls = false, .scheme = scheme}),
                against_peers("1 MiB reads", reads), against_peers("1 MiB writes", writes)};
    }
    const change crc = [](workload& load) { load.options.crc = true; };
    const workload pages{.op = operation::read, .size = 4 * kibibyte, .depth = 32, .batch = 16};
    return {against_peers("NULL round trip, polling", {}),
            against_peers("NULL round trip, sleeping", {.polls = false}),
            against_peers("NULL, 32 in flight", {.depth = 32, .batch = 32}),
            against_peers("NULL, 128 in flight", {.depth = 128, .batch = 64}),
            against_peers("4 KiB reads, 32 in flight", pages),
            against_peers("1 MiB reads", reads),
            against_peers("1 MiB writes", writes),
            against_peers("1 MiB reads from a file", changed(reads, [](workload& load) { load.from_file = true; })),
            against_peers("1 MiB reads, CRC", changed(reads, crc)),
            against_peers("1 MiB writes, CRC", changed(writes, crc)),
            with_many_clients("NULL, 1,000 clients", {.polls = false, .clients = 1000}),
            beside_greedy("p99 of NULL by a greedy reader", {.polls = false}),
            beside_greedy("The same, the server polling", {}),
            against_direct("1 MiB reads, by the gateway", reads),
            against_direct("1 MiB writes, by the gateway", writes)};
}

std::vector<comparison> nfs_suite(const std::vector<nfs_side>& peers, const std::vector<nfs_side>& sides) {
    std::vector<comparison> all;
    const auto add = [&](std::string name, operation op, std::uint32_t size, std::uint32_t depth,
                         std::uint32_t files = 0) {
        comparison& row = all.emplace_back(comparison{std::move(name), {}, peers.size()});
        for (const std::vector<nfs_side>* group : {&peers, &sides}) {
            for (const nfs_side& each : *group) {
                const workload load{
                    .op = op, .size = size, .depth = depth, .polls = false, .files = files, .scheme = each.scheme};
                row.entries.push_back({each.label, &nfs_server, load, each.running});
            }
        }
    };
    add("GETATTR, one in flight", operation::getattr, 0, 1);
    add("GETATTR, 32 in flight", operation::getattr, 0, 32);
    add("GETATTR, 32 of 1,000 files", operation::getattr, 0, 32, 1000);
    add("LOOKUP, one in flight", operation::lookup, 0, 1);
    add("LOOKUP, 32 in flight", operation::lookup, 0, 32);
    add("LOOKUP, 32 of 1,000 files", operation::lookup, 0, 32, 1000);
    add("4 KiB READ, 32 in flight", operation::read, 4 * kibibyte, 32);
    add("4 KiB WRITE, 32 in flight", operation::write, 4 * kibibyte, 32);
    add("1 MiB READ, 4 in flight", operation::read, mebibyte, 4);
    add("1 MiB WRITE, 4 in flight", operation::write, mebibyte, 4);
    return all;
}

std::vector<comparison> kerberos_suite(transport scheme) {
    using rpcrdma::security;
    const change krb5 = [](workload& load) { load.level = security::krb5; };
    std::vector<comparison> all{variants("NULL round trip", {.scheme = scheme}, {{"sys", unchanged}, {"krb5", krb5}}),
                                variants("1 MiB reads",
                                         {.op = operation::read, .size = mebibyte, .depth = 4, .scheme = scheme},
                                         {{"sys", unchanged}, {"krb5", krb5}})};
    for (const security level : {security::krb5i, security::krb5p}) {
        for (const operation op : {operation::read, operation::write}) {
            const workload load{.op = op, .size = mebibyte, .depth = 4, .level = level, .scheme = scheme};
            all.push_back({(op == operation::read ? "1 MiB reads, " : "1 MiB writes, ") + std::string{to_string(level)},
                           {{"GSS-API alone", &gss_alone, load}, {std::string{to_string(scheme)}, &ours, load}}});
        }
    }
    return all;
}

std::vector<comparison> mechanism_suite(transport scheme, bool has_windows) {
    using rpcrdma::registration;
    const bool on_device = scheme == transport::verbs;
    // The two sides of an emulated guest take turns at its processors better if they sleep.
    const workload one{.polls = !on_device, .scheme = scheme};
    const workload many = changed(one, [](workload& load) { load.depth = 128; });
    const auto bulk = [&](operation op, std::uint32_t size, std::uint32_t depth) {
        return workload{.op = op, .size = size, .depth = depth, .polls = one.polls, .scheme = scheme};
    };
    const std::vector<std::pair<const char*, change>> sizes{{"5 KiB", unchanged},
                                                            {"1 KiB", thresholds(kibibyte)},
                                                            {"4 KiB", thresholds(4 * kibibyte)},
                                                            {"64 KiB", thresholds(64 * kibibyte)}};
    const std::vector<std::pair<const char*, change>> connections{{"1", unchanged},
                                                                  {"4", [](workload& load) { load.connections = 4; }}};

    std::vector<comparison> all{
        variants("Receive batch: NULL, 128 in flight", many,
                 {{"a quarter", unchanged}, {"7", [](workload& load) { load.options.receive_batch = 7; }}}),
        variants("Thresholds: 2 KiB writes", bulk(operation::write, 2 * kibibyte, 32), sizes),
        variants("Thresholds: 4 KiB reads", bulk(operation::read, 4 * kibibyte, 32), sizes),
        variants("Thresholds: 32 KiB writes", bulk(operation::write, 32 * kibibyte, 8), sizes),
        variants("Connections: NULL, 128 in flight", many, connections),
        variants("Connections: 1 MiB reads", bulk(operation::read, mebibyte, 4), connections)};

    workload chunks = bulk(operation::write, 32 * kibibyte, 8);
    if (has_windows) {
        chunks.options.strategy = registration::windows;
        all.push_back(variants("Registration: 32 KiB writes", chunks,
                               {{"windows", unchanged},
                                {"per call", [](workload& load) { load.options.strategy = registration::per_call; }},
                                {"copy, then window", [](workload& load) { load.bounces = true; }}}));
    }
    if (has_windows || !on_device) {
        all.push_back(
            variants("Remote invalidation: 32 KiB writes", chunks,
                     {{"on", unchanged}, {"off", [](workload& load) { load.options.remote_invalidation = false; }}}));
    }
    if (on_device) {
        all.push_back(variants("Inline posting: NULL round trip", one,
                               {{"on", unchanged}, {"off", [](workload& load) { load.options.max_inline_data = 0; }}}));
    } else {
        const auto clients = [](std::uint32_t count) { return [count](workload& load) { load.clients = count; }; };
        all.push_back(variants("Clients: NULL, 1 in flight each",
                               changed(one, [](workload& load) { load.polls = false; }),
                               {{"10", clients(10)}, {"100", clients(100)}, {"1,000", clients(1000)}}));
    }
    return all;
}

}  // namespace bench
