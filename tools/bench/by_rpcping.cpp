/// The load on an NFS server: a run of rpcping, which lies beside this program.

#include "child_process.hpp"
#include "server_clock.hpp"
#include "tools/common/json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

namespace bench {
namespace {

using calendar = std::chrono::system_clock;
using in_seconds = std::chrono::duration<double>;

/// The server's CPU time over a run. rpcping also finds, fills and removes files, and says only afterwards when its
/// timed calls were.
class cpu_history {
public:
    static constexpr std::chrono::milliseconds interval{10};

    explicit cpu_history(const target& server) : clock_{server} { note(); }

    void note() { points_.push_back({calendar::now(), clock_.seconds()}); }

    /// The share of a core that the server used. It comes from the notes inside that time, or else those around it.
    [[nodiscard]] double load(calendar::time_point from, calendar::time_point to) const {
        auto first = std::ranges::lower_bound(points_.begin() + 1, points_.end() - 1, from, {}, &point::time);
        auto last = std::ranges::upper_bound(first, points_.end() - 1, to, {}, &point::time) - 1;
        if (last <= first) {
            --first;
            ++last;
        }
        return (last->cpu_seconds - first->cpu_seconds) / in_seconds{last->time - first->time}.count();
    }

private:
    struct point {
        calendar::time_point time;
        double cpu_seconds;
    };

    server_clock clock_;
    std::vector<point> points_;
};

std::vector<std::string> command_for(const workload& load, const setting& where, const target& to) {
    constexpr std::array op_names{"null", "getattr", "lookup", "read", "write"};
    std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe").replace_filename("rpcping"),
                                   to_string(rpcrdma::address{load.scheme, where.host, to.port}),
                                   "--export=" + where.folder,
                                   fmt::format("--mount-port={}", to.mount_port),
                                   fmt::format("--uid={}", bench_user().uid),
                                   fmt::format("--gid={}", bench_user().gid),
                                   fmt::format("--op={}", op_names.at(static_cast<std::size_t>(load.op))),
                                   fmt::format("--depth={}", load.depth),
                                   fmt::format("--seconds={}ms", std::lround(where.seconds * 1000)),
                                   "--json"};
    if (load.polls) { words.emplace_back("--poll"); }
    if (load.moves_data()) { words.insert(words.end(), {fmt::format("--size={}", load.size), "--file-size=64m"}); }
    if (load.op != operation::write && load.files == 0) { words.emplace_back("--file=data"); }
    for (std::uint32_t index = 0; index < load.files; ++index) {
        words.push_back(fmt::format("--file=many/{}", index));
    }
    return words;
}

sample call(const workload& load, const setting& where, const target& to) {
    const std::vector<std::string> command = command_for(load, where, to);
    cpu_history server{to};
    const child_process client{command, cores::pinned};
    while (!client.speaks_within(cpu_history::interval)) { server.note(); }
    server.note();
    const std::string line = client.read_line();
    if (line.empty()) { throw std::runtime_error{command.front() + " gave no report"}; }
    const boost::json::value report = tools::parse_json(line);
    if (!report.at("error").is_null()) { throw std::runtime_error{"rpcping has failed"}; }

    const calendar::time_point start{std::chrono::microseconds{report.at("started_at_us").to_number<std::int64_t>()}};
    const auto span =
        std::chrono::duration_cast<calendar::duration>(in_seconds{report.at("seconds").to_number<double>()});
    const double per_call = 1 / report.at("calls_per_second").to_number<double>();
    return {load.is_latency() ? report.at("latency_us").at("p50").to_number<double>() / 1e6 : per_call,
            server.load(start, start + span) * per_call};
}

}  // namespace

const contender nfs_server{nullptr, call};

}  // namespace bench
