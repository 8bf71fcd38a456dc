#include "child_process.hpp"
#include "report.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/process.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>

namespace bench {
namespace {

struct plan {
    setting where;
    bool on_device = false;
    bool mechanisms = false;
    bool kerberos = false;
    bool has_windows = false;
    std::uint32_t rounds = 7;
    std::string only;
    std::string json_file;
    std::string chart_file;
    std::vector<nfs_side> nfs_peers;
    std::vector<nfs_side> nfs_sides;
    /// The comparison and the entry whose server this process is.
    std::vector<std::size_t> serves;

    [[nodiscard]] std::vector<comparison> suite() const {
        if (!nfs_peers.empty()) { return nfs_suite(nfs_peers, nfs_sides); }
        const auto scheme = on_device ? rpcrdma::transport::verbs : rpcrdma::transport::iwarp;
        if (kerberos) { return kerberos_suite(scheme); }
        return mechanisms ? mechanism_suite(scheme, has_windows) : wire_suite(scheme);
    }
};

/// The server gets the same flags, and so has the same suite.
std::vector<std::string> server_command(const plan& asked, std::size_t row, std::size_t column) {
    std::vector<std::string> words = asked.where.launcher;
    if (words.empty()) { words.push_back(std::filesystem::read_symlink("/proc/self/exe")); }
    words.insert(words.end(), {"--host", asked.where.host, "--seconds", std::to_string(asked.where.seconds), "--folder",
                               asked.where.folder, "--serve", std::to_string(row), std::to_string(column)});
    if (asked.on_device) { words.emplace_back("--verbs"); }
    if (asked.mechanisms) { words.emplace_back("--mechanisms"); }
    if (asked.kerberos) { words.emplace_back("--kerberos"); }
    if (asked.has_windows) { words.emplace_back("--windows"); }
    return words;
}

nfs_side parse_side(const std::string& text) {
    std::istringstream words{text};
    std::string scheme;
    nfs_side side{};
    words >> scheme >> side.running.port >> side.running.mount_port >> side.running.process >> std::ws;
    if (!std::getline(words, side.label)) { throw std::invalid_argument{"it takes 'SCHEME PORT MOUNT-PORT PID NAME'"}; }
    side.scheme = tools::parse_url(scheme + "://localhost").scheme;
    return side;
}

void save(const std::string& file, const std::string& text) {
    if (!file.empty() && !(std::ofstream{file} << text << std::flush)) {
        throw std::runtime_error{"cannot write " + file};
    }
}

void measure(const plan& asked) {
    std::vector<comparison> results = asked.suite();
    const auto left_out = [&](const comparison& each) { return each.name.find(asked.only) == std::string::npos; };
    if (std::ranges::all_of(results, left_out)) { throw std::runtime_error{"no case has that in its name"}; }
    pin_to_core(0);
    for (std::uint32_t round = 0; round < asked.rounds; ++round) {
        for (std::size_t row = 0; row < results.size(); ++row) {
            for (std::size_t column = 0; !left_out(results[row]) && column < results[row].entries.size(); ++column) {
                entry& each = results[row].entries[column];
                std::optional<child_process> server;
                target to = each.running;
                if (each.who->serve != nullptr) {
                    to = server.emplace(server_command(asked, row, column)).read_target();
                }
                if (!asked.where.launcher.empty()) { to.process = 0; }
                each.rounds.push_back(each.who->call(each.load, asked.where, to));
            }
        }
    }
    std::erase_if(results, left_out);
    fmt::print("{}", as_table(results));
    save(asked.json_file, as_json(results));
    save(asked.chart_file, as_chart(results));
}

void serve(const plan& asked) {
    const entry mine = asked.suite().at(asked.serves[0]).entries.at(asked.serves[1]);
    live_until_input_ends();
    pin_to_core(1);
    try {
        mine.who->serve(mine.load, asked.where);
    } catch (...) {
        announce(0);
        throw;
    }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
    bench::plan asked;
    tools::flag_parser app{"Measures the library beside the bare wire and its peers, in turn.", "rpcrdma-bench"};
    app.add_flag("--verbs", asked.on_device, "Use an RDMA device, with perftest as the floor");
    app.add_flag("--mechanisms", asked.mechanisms, "Measure each mechanism on and off instead");
    app.add_flag("--kerberos", asked.kerberos, "Measure Kerberos instead, with a ticket and the key of nfs/localhost");
    app.add_flag("--windows", asked.has_windows, "The device has type 2 memory windows");
    app.add_option("--host", asked.where.host, "The server's address (127.0.0.1)");
    app.add_option("--launcher", asked.where.launcher, "The words that start this program on the server's machine");
    app.add_option("--folder", asked.where.folder, "Where the servers' file lies (/var/tmp)");
    app.repeatable(
        "--nfs-peer", "SERVER",
        "Measure NFS instead, against the best of these: 'SCHEME PORT MOUNT-PORT PID NAME'. Each runs already, "
        "and exports the folder, which user 1000 may write to, with a file `data` and `many/0` to `many/999`",
        [&](const std::string& text) { asked.nfs_peers.push_back(bench::parse_side(text)); });
    app.repeatable("--nfs", "SERVER", "A server to hold against those",
                   [&](const std::string& text) { asked.nfs_sides.push_back(bench::parse_side(text)); });
    app.add_option("--only", asked.only, "The cases that have this in their name");
    app.integer("--rounds", asked.rounds, tools::parse_number, 1, 1000, "Measurements of each side");
    app.value("--seconds", "TIME", "The length of each (0.25)", [&](const std::string& text) {
        asked.where.seconds = std::chrono::duration<double>{tools::parse_time(text)}.count();
    });
    app.add_option("--json", asked.json_file, "A file for every round's figure");
    app.add_option("--chart", asked.chart_file, "A file for a chart in SVG");
    app.add_option("--serve", asked.serves)->expected(2)->group("");
    const auto check = [&] {
        if (asked.nfs_peers.empty() && !asked.nfs_sides.empty()) {
            throw std::invalid_argument{"--nfs needs an --nfs-peer"};
        }
    };
    if (const auto status = app.read(argc, argv, check)) { return *status; }

    tools::raise_limits();
    if (asked.serves.empty()) {
        measure(asked);
    } else {
        serve(asked);
    }
} catch (const std::exception& failure) {
    std::fprintf(stderr, "rpcrdma-bench: %s\n", failure.what());
    return 1;
}
