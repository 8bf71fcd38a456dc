#include "gateway.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/metrics.hpp"
#include "tools/common/process.hpp"
#include "tools/common/trouble_log.hpp"

#include <fmt/format.h>

namespace gateway {
namespace {

void add_flags(tools::flag_parser& app, settings& chosen) {
    app.repeatable("--listen", "URL", "Where clients connect; may be repeated (rdma://[::]:20049)",
                   [&](const std::string& url) { chosen.listen.push_back(tools::parse_url(url)); });
    app.value("--to", "URL", "The NFS server, such as tcp://127.0.0.1:2049",
              [&](const std::string& url) {
                  chosen.server = tools::parse_url(url);
                  if (chosen.server.scheme != rpcrdma::transport::tcp || chosen.server.port == 0) {
                      throw std::invalid_argument{"'" + url + "' is not a TCP server such as tcp://127.0.0.1:2049"};
                  }
              })
        ->required();
    app.repeatable("--allow", "CIDR", "A network or host to serve; may be repeated (loopback only)",
                   [&](const std::string& cidr) { chosen.allowed.add(cidr); });
    app.add_flag("--reserved-port", chosen.reserved_port,
                 "Call the server from a port below 1024, as `secure` exports ask");
    app.integer("--threads", chosen.threads, tools::parse_number, 1, tools::max_threads,
                "Threads, among which clients are dealt");
    app.add_poll(chosen.connection);
    app.add_metrics(chosen.metrics);
    app.footer("The server sees this machine's address in place of each client's, so its export rules cannot tell them "
               "apart. Allow only clients that may do whatever this machine may.");
}

int serve(settings chosen) {
    const sigset_t endings = tools::prepare_to_serve();
    if (chosen.listen.empty()) { chosen.listen.push_back({rpcrdma::transport::rdma, "::"}); }
    chosen.connection.log = tools::trouble_log("rpcrdma-gateway");
    front running{chosen};
    std::optional<tools::metrics_server> metrics;
    if (chosen.metrics) {
        metrics.emplace(*chosen.metrics, [&] { return running.statistics(); });
    }

    std::vector<std::string> urls;
    for (const rpcrdma::address& each : running.addresses()) { urls.push_back(to_string(each)); }
    fmt::print("listening on {}\npassing calls from {} to {}\n", fmt::join(urls, " and "),
               fmt::join(chosen.allowed.names(), ", "), to_string(chosen.server));
    if (metrics) { fmt::print("statistics at {}\n", metrics->url()); }
    std::fflush(stdout);

    int received = 0;
    ::sigwait(&endings, &received);
    metrics.reset();
    running.drain();
    return 0;
}

}  // namespace
}  // namespace gateway

int main(int argc, char** argv) try {
    gateway::settings chosen;
    tools::flag_parser app{"Puts RDMA in front of an NFS server that speaks TCP, until SIGINT or SIGTERM.",
                           "rpcrdma-gateway"};
    gateway::add_flags(app, chosen);
    const auto status = app.read(argc, argv, [] {});
    return status ? *status : gateway::serve(chosen);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "rpcrdma-gateway: %s\n", failure.what());
    return 1;
}
