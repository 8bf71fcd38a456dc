#include "gateway.hpp"
#include "tools/common/activation.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/metrics.hpp"
#include "tools/common/process.hpp"
#include "tools/common/trouble_log.hpp"

#include <fmt/format.h>

#include <netinet/in.h>
#include <unistd.h>

namespace gateway {
namespace {

constexpr const char* program = "rpcrdma-gateway";

/// The library's own complaints would suggest the RDMA transports.
rpcrdma::address parse_server(const std::string& url) {
    const auto server = rpcrdma::parse_address(url);
    if (server && server->scheme == rpcrdma::transport::tcp && server->port != 0) { return *server; }
    const bool bad_port = server ? server->port == 0 : server.error() == rpcrdma::errc::bad_port;
    throw std::invalid_argument{
        fmt::format("'{}' is not a TCP server such as tcp://filer, tcp://192.0.2.1:2049 or tcp://[2001:db8::1]{}", url,
                    bad_port ? "; a port is from 1 to 65535" : "")};
}

void add_flags(tools::flag_parser& app, settings& chosen) {
    app.repeatable("--listen", "URL", "Where clients connect; may be repeated (rdma://[::]:20049)",
                   [&](const std::string& url) { chosen.listen.push_back(tools::parse_url(url)); });
    app.value("--to", "URL", "The NFS server, such as tcp://192.0.2.1:2049",
              [&](const std::string& url) { chosen.server = parse_server(url); })
        ->required();
    app.add_allow(chosen.allowed);
    app.add_flag("--reserved-port", chosen.reserved_port,
                 "Call the server from a port below 1024, as `secure` exports ask");
    app.add_flag("--proxy-protocol", chosen.proxy_protocol,
                 "Name each client to the server by PROXY protocol version 2, which the server must expect");
    app.add_flag("--transparent", chosen.transparent,
                 "Call the server from each client's own address; needs CAP_NET_ADMIN and a route for the replies");
    app.add_sources(chosen.sources, "Call the server from this address");
    app.get_option("--source")->excludes("--transparent");
    app.integer("--threads", chosen.threads, tools::parse_number, 1, tools::max_threads,
                "Threads, among which clients are dealt");
    app.add_limits(chosen.connection);
    app.add_server_limits(chosen.limits, chosen.connection);
    app.add_poll(chosen.connection);
    app.add_metrics(chosen.metrics);
    app.footer("Without --proxy-protocol or --transparent the server sees this machine's address in place of each "
               "client's, so its export rules cannot tell them apart. Allow only clients that may do whatever this "
               "machine may, then.");
}

/// Otherwise the lack would show only when the first client came.
void require_transparency() {
    const int probe = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const int on = 1;
    const bool is_refused = ::setsockopt(probe, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on) != 0 && errno == EPERM;
    ::close(probe);
    if (is_refused) {
        throw std::runtime_error{"--transparent needs CAP_NET_ADMIN; grant that, or use --proxy-protocol"};
    }
}

int serve(settings chosen) {
    tools::prepare_to_serve(chosen.limits.shutdown_timeout);
    if (chosen.transparent) { require_transparency(); }
    if (chosen.listen.empty()) { chosen.listen = tools::inherited_addresses(); }
    if (chosen.listen.empty()) { chosen.listen.push_back({rpcrdma::transport::rdma, "::"}); }
    chosen.connection.log = tools::trouble_log(program);
    front running{chosen};
    std::optional<tools::metrics_server> metrics;
    if (chosen.metrics) {
        metrics.emplace(*chosen.metrics, [&] { return running.statistics(); });
    }

    std::vector<std::string> urls;
    for (const rpcrdma::address& each : running.addresses()) { urls.push_back(to_string(each)); }
    tools::announce(fmt::format("listening on {}\npassing calls from {} to {}{}{}\n{}", fmt::join(urls, " and "),
                                fmt::join(chosen.allowed.names(), ", "), to_string(chosen.server),
                                chosen.transparent ? ", from each client's address" : "",
                                chosen.proxy_protocol ? ", with PROXY headers" : "",
                                metrics ? fmt::format("statistics at {}\n", metrics->url()) : ""));

    tools::wait_for_ending();
    metrics.reset();
    running.drain();
    return 0;
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) {
    return tools::run_program(gateway::program, 1, [&] {
        gateway::settings chosen;
        tools::flag_parser app{"Puts RDMA in front of an NFS server that speaks TCP, until SIGINT or SIGTERM.",
                               gateway::program};
        gateway::add_flags(app, chosen);
        const auto status = app.read(argc, argv, [&] {
            if (chosen.sources.size() > 1) { throw std::invalid_argument{"--source: give one address"}; }
        });
        return status ? *status : gateway::serve(chosen);
    });
}
