#include "caller.hpp"
#include "command_line.hpp"
#include "mount_command.hpp"
#include "nfs_server.hpp"
#include "tools/common/metrics.hpp"
#include "tools/common/process.hpp"
#include "tools/common/trouble_log.hpp"

#include <fmt/format.h>

#include <sys/stat.h>

#include <csignal>

namespace nfsd {
namespace {

/// Before any thread starts, so that all inherit it.
sigset_t prepare_process() {
    ::umask(0);                     // Clients have applied their own.
    std::signal(SIGXFSZ, SIG_IGN);  // A WRITE beyond `ulimit -f` fails instead.
    return tools::prepare_to_serve();
}

void announce(const nfs_server& server, const settings& chosen) {
    std::vector<std::string> urls;
    std::vector<std::string> commands;
    for (const rpcrdma::address& each : server.nfs_addresses()) {
        urls.push_back(to_string(each));
        std::string command = mount_command(each, server.mount_addresses().front().port, server.path(), chosen.allowed);
        if (std::ranges::count(commands, command) == 0) { commands.push_back(std::move(command)); }
    }
    fmt::print("listening on {}, with MOUNT on port {}\n", fmt::join(urls, " and "),
               server.mount_addresses().front().port);
    fmt::print("serving {}{} to {}; mount it with\n", server.path(), chosen.read_only ? " read-only" : "",
               fmt::join(chosen.allowed.names(), ", "));
    fmt::print("{}\n", fmt::join(commands, "\n"));
}

int serve(settings chosen) {
    const sigset_t endings = prepare_process();
    chosen.acts_as_others = can_act_as_others();
    chosen.connection.log = tools::trouble_log("rpcrdma-nfsd");
    nfs_server server{chosen};
    std::optional<tools::metrics_server> metrics;
    if (chosen.metrics) {
        metrics.emplace(*chosen.metrics, [&] { return server.statistics(); });
    }

    announce(server, chosen);
    if (metrics) { fmt::print("statistics at {}\n", metrics->url()); }
    std::fflush(stdout);

    int received = 0;
    ::sigwait(&endings, &received);
    metrics.reset();
    server.drain();
    return 0;
}

}  // namespace
}  // namespace nfsd

int main(int argc, char** argv) try {
    const auto asked = nfsd::read_command_line(argc, argv);
    const auto* chosen = std::get_if<nfsd::settings>(&asked);
    return chosen != nullptr ? nfsd::serve(*chosen) : std::get<int>(asked);
} catch (const std::exception& failure) {
    std::fprintf(stderr, "rpcrdma-nfsd: %s\n", failure.what());
    return 1;
}
