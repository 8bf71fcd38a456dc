#include "nfs_server.hpp"

#include "handover.hpp"
#include "lock_service.hpp"
#include "mount_service.hpp"
#include "nfs_service.hpp"
#include "tools/common/loop_threads.hpp"
#include "tools/common/serving.hpp"

#include <rpcrdma/mount3.hpp>
#include <rpcrdma/rpcbind.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/post.hpp>

#include <set>

namespace nfsd {
namespace {

using rpcrdma::address;
using rpcrdma::transport;

/// For the RPC header and the other arguments of the largest WRITE.
constexpr std::uint32_t call_overhead_bytes = 64 * 1024;
constexpr std::uint32_t max_mount_call_bytes = 4096;
constexpr std::size_t max_mount_connections = 256;

std::function<bool(const address&)> proxy_test(const settings& chosen) {
    if (!chosen.proxies) { return {}; }
    return [proxies = *chosen.proxies](const address& from) { return proxies.allows(from.host); };
}

rpcrdma::server_options nfs_options(const settings& chosen) {
    static_assert(max_transfer_bytes + call_overhead_bytes <= max_call_bytes);
    rpcrdma::server_options options =
        tools::options_of(chosen.connection, chosen.limits, chosen.allowed, chosen.proxies);
    options.measure_latency = chosen.metrics.has_value();
    options.is_proxy = proxy_test(chosen);
    options.security = chosen.security;
    return options;
}

/// Anyone may connect, to be told plainly that they may not mount, so each can use little, and gives way to those
/// who may.
rpcrdma::server_options mount_options(const settings& chosen) {
    // The library's words would send the reader to --max-connections, which is for NFS.
    const auto log = [sink = chosen.connection.log](rpcrdma::log_level level, std::string_view line) {
        constexpr std::string_view option = "max_connections";
        if (!sink) { return; }
        if (line.ends_with(option)) {
            sink(level, std::string{line.substr(0, line.size() - option.size())} + "the limit of MOUNT");
        } else {
            sink(level, line);
        }
    };
    return {.connection = {.credits = 4,
                           .max_message_bytes = max_mount_call_bytes,
                           .connect_timeout = chosen.connection.connect_timeout,
                           .log = log,
                           .stall_timeout = chosen.connection.stall_timeout},
            .max_connections = max_mount_connections,
            .is_guest = [allowed = chosen.allowed](
                            const rpcrdma::connection_info& client) { return !allowed.allows(client.remote.host); },
            .is_proxy = proxy_test(chosen)};
}

std::error_code add_all(rpcrdma::rpcbind_registration& registration, std::uint32_t program, std::uint32_t version,
                        const std::vector<address>& addresses) {
    for (const address& each : addresses) {
        if (const std::error_code error = registration.add(program, version, each)) { return error; }
    }
    return {};
}

}  // namespace

/// They end in the opposite order: the servers close, their loops run dry, and only then do the services go.
struct nfs_server::parts {
    explicit parts(settings given) : chosen{std::move(given)} {}

    settings chosen;
    file_store store{chosen};
    nfs_service files{store, chosen};
    mount_service mounts{store.tree, chosen};
    tools::loop_threads nfs_loops{chosen.threads, chosen.connection.log};
    tools::loop_threads mount_loop{1, chosen.connection.log};
    rpcrdma::server nfs{nfs_loops.executors(), nfs_options(chosen)};
    rpcrdma::server mount{mount_loop.executors(), mount_options(chosen)};
    rpcrdma::rpcbind_registration registration;
    /// Apart from the rest, since this host's own lock manager may be there for its NFS client.
    rpcrdma::rpcbind_registration lock_registration;
};

nfs_server::nfs_server(const settings& chosen) : parts_{std::make_unique<parts>(chosen)} {
    for (const auto& each : parts_->nfs_loops.executors()) {
        parts_->files.add_network_thread(
            [each](std::function<void()> work) { boost::asio::post(each, std::move(work)); });
    }
    const auto& changing = nfs3::changing_procedures;
    parts_->nfs.serve(nfs3::program, nfs3::version, std::bind_front(&nfs_service::serve_nfs, &parts_->files),
                      {.cached_procedures = {changing.begin(), changing.end()}});
    parts_->nfs.serve(nfsacl::program, nfsacl::version, std::bind_front(&nfs_service::serve_acls, &parts_->files),
                      {.cached_procedures = {nfsacl::setacl.number}});
    parts_->mount.serve(rpcrdma::mount3::program, rpcrdma::mount3::version, std::ref(parts_->mounts));
    parts_->mount.serve(nlm::program, nlm::version, std::bind_front(nlm::refuse_locks, chosen.connection.log));

    std::vector<address> wanted = chosen.listen;
    if (wanted.empty()) { wanted = tools::inherited_addresses(chosen.mount_port); }
    if (wanted.empty()) { wanted = {{transport::rdma, "::"}, {transport::tcp, "::"}}; }
    for (const address& local : wanted) {
        for (address& bound : tools::listen(parts_->nfs, local, "--listen")) {
            nfs_addresses_.push_back(std::move(bound));
        }
    }
    listen_for_mounts();
    tools::require_all_inherited_taken();
    if (chosen.registers) { register_all(); }
    // This comes after the ports are ours, since a server says that it is ending before it gives them up.
    wait_for_ending_servers(parts_->store.tree.root_descriptor(), chosen.connection.log);
    parts_->files.allow_changes();
}

nfs_server::~nfs_server() = default;

void nfs_server::drain() {
    const tools::server_limits& limits = parts_->chosen.limits;
    // The last quarter of the grace is for the calls that are running by then, and for the replies.
    parts_->files.stop_at(std::chrono::steady_clock::now() + limits.grace() * 3 / 4);
    announce_ending(parts_->store.tree.root_descriptor());
    parts_->mount.close();
    tools::shut_down(parts_->nfs, limits, parts_->chosen.connection.log);
    parts_->registration.withdraw();
    parts_->lock_registration.withdraw();
}

rpcrdma::snapshot nfs_server::statistics() const { return tools::statistics_of(parts_->nfs); }

std::vector<tools::own_counter> nfs_server::counters() const {
    return {
        {"nfsd_scans", "Times that the whole export was read to find the file of a handle", parts_->store.tree.scans()},
        {"nfsd_disk_calls", "Calls that a network thread could not answer without waiting",
         parts_->files.disk_calls()}};
}

const std::string& nfs_server::path() const noexcept { return parts_->store.tree.path(); }

/// On TCP whatever NFS uses (RFC 8267, section 5.1), and at the same hosts.
void nfs_server::listen_for_mounts() {
    for (const address& each : tools::inherited_mount_addresses(parts_->chosen.mount_port)) {
        mount_addresses_.push_back(tools::listen(parts_->mount, each, "--mount-port").front());
    }
    if (!mount_addresses_.empty()) { return; }
    std::set<std::string> hosts;
    for (const address& each : nfs_addresses_) { hosts.insert(each.host); }
    if (hosts.contains("::")) { hosts = {"::"}; }
    if (hosts.contains("0.0.0.0")) {
        std::erase_if(hosts,
                      [](const std::string& host) { return host != "0.0.0.0" && host.find(':') == std::string::npos; });
    }
    std::uint16_t port = parts_->chosen.mount_port;
    for (const std::string& host : hosts) {
        mount_addresses_.push_back(tools::listen(parts_->mount, {transport::tcp, host, port}, "--mount-port").front());
        port = mount_addresses_.back().port;
    }
}

void nfs_server::register_all() {
    std::error_code error = add_all(parts_->registration, nfs3::program, nfs3::version, nfs_addresses_);
    if (!error) {
        error = add_all(parts_->registration, rpcrdma::mount3::program, rpcrdma::mount3::version, mount_addresses_);
    }
    if (!error) { error = add_all(parts_->registration, nfsacl::program, nfsacl::version, nfs_addresses_); }
    if (error) {
        parts_->registration.withdraw();
        // The printed mount command names the ports, so rpcbind is not missed where it does not run.
        if (const auto& log = parts_->chosen.connection.log; log && error == rpcrdma::errc::rpcbind_refused) {
            log(rpcrdma::log_level::warning, "not registered: " + error.message());
        }
        return;
    }
    parts_->mounts.on_registered();
    if (add_all(parts_->lock_registration, nlm::program, nlm::version, mount_addresses_)) {
        parts_->lock_registration.withdraw();
    }
}

}  // namespace nfsd
