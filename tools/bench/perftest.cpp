/// The floor of a device: perftest's programs, connected through the connection manager as we are.

#include "plain_socket.hpp"

#include <fmt/core.h>

#include <cmath>
#include <iterator>
#include <sstream>
#include <thread>

namespace bench {
namespace {

constexpr std::uint16_t fixed_port = 18515;
/// The bytes of our NULL call.
constexpr int small_bytes = 68;

std::string command_for(const workload& load, const setting& where) {
    // Its timed runs report a mean, and its counted ones a median as ours do.
    const std::string what =
        load.is_latency() ? fmt::format("ib_send_lat -s {} -n {}", small_bytes, std::lround(where.seconds * 1000) + 100)
                          : fmt::format("ib_write_bw -s {} -t {} -Q 1 -N -n {}", load.size, load.depth,
                                        std::lround(where.seconds * 50) + 10);
    return fmt::format("{} -R -F -p {}", what, fixed_port);
}

void serve(const workload& load, const setting& where) {
    const std::string command = "exec " + command_for(load, where) + " >/dev/null";
    announce(fixed_port);
    check(::execl("/bin/sh", "sh", "-c", command.c_str(), nullptr) == 0, "exec");
}

/// The numbers of its line of results, or none.
std::vector<double> run_client(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): the command is the user's own, and may begin with ssh.
    const std::unique_ptr<FILE, int (*)(FILE*)> output{::popen(command.c_str(), "r"), &::pclose};
    check(output != nullptr, "popen");
    std::vector<double> results;
    for (std::array<char, 512> line{}; std::fgets(line.data(), line.size(), output.get()) != nullptr;) {
        std::istringstream words{line.data()};
        const std::vector<double> numbers{std::istream_iterator<double>{words}, {}};
        if (numbers.size() >= 5) { results = numbers; }
    }
    return results;
}

sample call(const workload& load, const setting& where, const target& /*server*/) {
    constexpr double mebibyte = 1 << 20;
    // It does not say when it listens.
    for (int attempt = 0; attempt < 10; ++attempt) {
        std::this_thread::sleep_for(std::chrono::seconds{1});
        const auto results =
            run_client(fmt::format("timeout 30 {} '{}' 2>/dev/null", command_for(load, where), where.host));
        if (results.empty()) { continue; }
        // It gives half of a round trip in microseconds, or MiB/s.
        return {load.is_latency() ? 2 * results[4] / 1e6 : load.size / (results[3] * mebibyte)};
    }
    throw std::runtime_error{"perftest gave no result; is it installed on both machines?"};
}

}  // namespace

const contender perftest{serve, call};

}  // namespace bench
