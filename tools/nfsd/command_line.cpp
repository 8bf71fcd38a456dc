#include "command_line.hpp"

#include "tools/common/flag_parser.hpp"

namespace nfsd {
namespace {

/// Returns what was added.
tools::allow_list add_to(std::optional<tools::allow_list>& list, const std::string& entries) {
    tools::allow_list added;
    added.add(entries);
    if (!list) { list.emplace(); }
    list->add(added);
    return added;
}

}  // namespace

std::variant<settings, int> read_command_line(int argc, const char* const* argv) {
    using tools::parse_number;
    settings chosen;
    tools::flag_parser app{"Serves a directory by NFS version 3 over RDMA and TCP, until SIGINT or SIGTERM.",
                           "rpcrdma-nfsd"};
    app.add_option("DIR", chosen.directory, "Clients mount it by its absolute path")->required()->type_name("");
    app.repeatable("--listen", "URL", "Where to serve NFS; may be repeated (rdma://[::]:20049 and tcp://[::]:2049)",
                   [&](const std::string& url) { chosen.listen.push_back(tools::parse_url(url)); });
    app.integer("--mount-port", chosen.mount_port, parse_number, 0, UINT16_MAX, "The TCP port of MOUNT");
    app.add_allow(chosen.allowed);
    app.repeatable("--allow-read-only", "HOSTS",
                   "As --allow, but these may change nothing, even if that names them too",
                   [&](const std::string& entries) { chosen.allowed.add(add_to(chosen.read_only_clients, entries)); });
    app.repeatable("--proxy-from", "HOSTS", "Proxies that may name their clients by PROXY protocol version 2",
                   [&](const std::string& entries) { add_to(chosen.proxies, entries); });
    app.add_security(chosen.security, "sys:none");
    app.add_flag("--read-only", chosen.read_only, "Refuse every change");
    app.add_flag_callback(
        "--no-root-squash", [&] { chosen.squashes_root = false; }, "Let a client's root be root, not nobody");
    app.add_flag_callback("--no-rpcbind", [&] { chosen.registers = false; }, "Do not register with rpcbind");
    app.integer("--threads", chosen.threads, parse_number, 1, tools::max_threads, "Threads for the network");
    app.integer("--disk-threads", chosen.disk_threads, parse_number, 1, tools::max_threads,
                "Threads for each of three kinds of disk work");
    app.integer("--remember", chosen.max_remembered, tools::parse_count, 10'000, 1'000'000'000,
                "Files whose place is kept in memory");
    app.add_limits(chosen.connection, max_call_bytes);
    app.add_server_limits(chosen.limits, chosen.connection);
    app.add_poll(chosen.connection);
    app.add_metrics(chosen.metrics);
    if (const auto exit_status = app.read(argc, argv, [] {})) { return *exit_status; }
    return chosen;
}

}  // namespace nfsd
