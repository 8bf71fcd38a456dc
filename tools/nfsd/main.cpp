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

constexpr const char* program = "rpcrdma-nfsd";

void prepare_process(const settings& chosen) {
    ::umask(0);                     // Clients have applied their own.
    std::signal(SIGXFSZ, SIG_IGN);  // A WRITE beyond `ulimit -f` fails instead.
    tools::prepare_to_serve(chosen.limits.shutdown_timeout);
}

std::string greeting(const nfs_server& server, const settings& chosen) {
    std::vector<std::string> urls;
    std::vector<std::string> commands;
    for (const rpcrdma::address& each : server.nfs_addresses()) {
        urls.push_back(to_string(each));
        std::string command = mount_command(each, server.mount_addresses().front().port, server.path(), chosen.allowed);
        if (std::ranges::count(commands, command) == 0) { commands.push_back(std::move(command)); }
    }
    const std::string limited =
        chosen.read_only_clients ? fmt::format(" (read-only to {})", fmt::join(chosen.read_only_clients->names(), ", "))
                                 : "";
    const std::string proxied =
        chosen.proxies ? fmt::format(", trusting the PROXY headers of {}", fmt::join(chosen.proxies->names(), ", "))
                       : "";
    return fmt::format("listening on {}, with MOUNT on port {}\nserving {}{} to {}{}{}; mount it with\n{}\n",
                       fmt::join(urls, " and "), server.mount_addresses().front().port, server.path(),
                       chosen.read_only ? " read-only" : "", fmt::join(chosen.allowed.names(), ", "), limited, proxied,
                       fmt::join(commands, "\n"));
}

int serve(settings chosen) {
    prepare_process(chosen);
    chosen.acts_as_others = can_act_as_others();
    chosen.connection.log = tools::trouble_log(program);
    chosen.notices = tools::notice_log(program);
    nfs_server server{chosen};
    std::optional<tools::metrics_server> metrics;
    if (chosen.metrics) {
        metrics.emplace(*chosen.metrics, [&] { return server.statistics(); }, [&] { return server.counters(); });
    }
    tools::announce(greeting(server, chosen) + (metrics ? fmt::format("statistics at {}\n", metrics->url()) : ""));

    tools::wait_for_ending();
    metrics.reset();
    server.drain();
    return 0;
}

}  // namespace
}  // namespace nfsd

int main(int argc, char** argv) {
    return tools::run_program(nfsd::program, 1, [&] {
        const auto asked = nfsd::read_command_line(argc, argv);
        const auto* chosen = std::get_if<nfsd::settings>(&asked);
        return chosen != nullptr ? nfsd::serve(*chosen) : std::get<int>(asked);
    });
}
