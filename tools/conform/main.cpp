#include "client/src/route_list.hpp"
#include "report.hpp"
#include "scratch_folder.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/process.hpp"
#include "tools/rpcping/program_names.hpp"
#include "transport/loop/asio_loop.hpp"
#include "transport/provider/providers.hpp"

#include <rpcrdma/error.hpp>

#include <boost/asio/io_context.hpp>

#include <fstream>
#include <random>

namespace conform {
namespace {

using rpcrdma::transport;

constexpr int exit_broken = 1;
constexpr int exit_cannot_check = 3;

struct settings {
    std::string url;
    rpcrdma::address server;
    std::string exported;
    std::optional<std::uint16_t> mount_port;
    std::optional<std::uint32_t> program;
    std::uint32_t version = 1;
    std::chrono::milliseconds timeout{10'000};
    rpcrdma::connection_options connection;
    std::vector<std::string> sources;
    std::vector<std::string> only;
    std::string junit_file;
    bool json = false;
    bool lists = false;

    [[nodiscard]] std::vector<check> checks() const {
        std::vector<check> all = all_checks();
        const auto starts_with = [](const std::string& start) {
            return [&](const check& each) { return each.name.starts_with(start); };
        };
        for (const std::string& start : only) {
            if (std::ranges::none_of(all, starts_with(start))) {
                throw std::invalid_argument{"--only: no check starts with '" + start + "'; see --list"};
            }
        }
        std::erase_if(all, [&](const check& each) {
            return !only.empty() &&
                   std::ranges::none_of(only, [&](const std::string& start) { return starts_with(start)(each); });
        });
        return all;
    }
};

/// The way to the server, on this thread.
class route {
public:
    explicit route(const settings& chosen) : devices_{detail::make_providers(chosen.connection)} {
        const auto addresses = detail::socket_address::resolve(chosen.server.host, chosen.server.port);
        if (!addresses) { throw std::system_error{addresses.error(), chosen.url}; }
        if (!chosen.sources.empty()) { source_ = *detail::socket_address::numeric(chosen.sources.front(), 0); }
        detail::route_list routes{chosen.server.scheme, *addresses, chosen.timeout};
        while (const std::error_code error = try_way(routes.way(), routes.server(), chosen.timeout)) {
            if (!routes.next_after(error)) { throw std::system_error{routes.failure(), chosen.url}; }
        }
    }

    [[nodiscard]] target& server() noexcept { return *server_; }
    [[nodiscard]] rpcrdma::address address() const { return server_->address.as(kind_); }

private:
    std::error_code try_way(const detail::approach& by, const detail::socket_address& where, detail::duration timeout) {
        if (devices_.leaves_out(by.kind)) { return rpcrdma::errc::verbs_left_out; }
        kind_ = by.kind;
        server_.emplace(target{*loop_, devices_.of(kind_), where, std::bind_front(&route::run_until, this), timeout});
        server_->next_xid = std::random_device{}();
        server_->source = source_;
        raw_peer trial{server_->device, *loop_, {.private_data = private_data(4, 4)}};
        trial.connect(where, source_);
        if (!run_until([&] { return trial.established() || trial.failure(); }, by.timeout)) {
            return rpcrdma::errc::connect_timed_out;
        }
        return trial.failure();
    }

    bool run_until(const std::function<bool()>& done, detail::duration limit) {
        const auto end = loop_->now() + limit;
        for (io_.restart(); !done() && io_.run_one_until(end) > 0;) {}
        return done();
    }

    boost::asio::io_context io_;
    std::shared_ptr<detail::loop> loop_ = detail::make_asio_loop(io_.get_executor());
    detail::providers devices_;
    transport kind_ = transport::verbs;
    detail::socket_address source_;
    std::optional<target> server_;
};

/// Sets `server` to the first program whose NULL call it answers.
void choose_program(target& server, const settings& chosen) {
    using choices = std::vector<std::pair<std::uint32_t, std::uint32_t>>;
    choices all{{rpcping::ping::program, rpcping::ping::version}, {100003, 3}, {100003, 4}};
    if (!chosen.exported.empty()) { all = {{100003, 3}}; }
    if (chosen.program) { all = {{*chosen.program, chosen.version}}; }
    for (const auto& [program, version] : all) {
        server.program = program;
        server.version = version;
        try {
            if (probe{server}.first_answer().is_success()) { return; }
        } catch (const mismatch& failure) {
            if (failure.has_heard && program == all.back().first) { return; }  // The checks will say what is wrong.
            if (std::pair{program, version} == all.back()) {
                throw std::runtime_error{
                    fmt::format("{} takes connections, but answers no NULL call, so nothing can be checked: {}",
                                chosen.url, failure.seen)};
            }
        }
    }
    throw std::runtime_error{"the server answers no NULL call that was tried; name its --program and --version"};
}

/// Ends the run if the server has died, or else every later check would fail for that one cause.
void require_life(target& server, const settings& chosen, const finding& failed) {
    if (const auto cause = why_silent(server)) {
        throw std::runtime_error{fmt::format(
            "{} stopped answering in or just before the check {}, and may have crashed: {}; it was last sent {}",
            chosen.url, failed.checked.name, *cause, failed.failure.sent)};
    }
}

int check_server(const settings& chosen) {
    tools::raise_limits();
    route way{chosen};
    subject on{way.server()};
    choose_program(on.server, chosen);
    std::optional<scratch_folder> scratch;
    if (!chosen.exported.empty()) {
        on.files = scratch.emplace(way.address(), chosen.mount_port, chosen.exported, chosen.timeout).files();
        on.data_service = make_nfs_service(*on.files);
    } else if (on.server.program == rpcping::ping::program) {
        on.data_service = make_ping_service();
    }

    // An interrupt ends the run between two checks, so that the folder is removed.
    static volatile std::sig_atomic_t interrupted = 0;
    for (const int each : {SIGINT, SIGTERM, SIGPIPE}) {
        std::signal(each, [](int) { interrupted = 1; });
    }
    std::vector<finding> findings;
    for (const check& each : chosen.checks()) {
        if (interrupted != 0) { throw std::runtime_error{"interrupted"}; }
        findings.push_back(run(each, on));
        if (findings.back().outcome == verdict::fail) { require_life(on.server, chosen, findings.back()); }
        if (!chosen.json) { std::fputs(as_text(findings.back()).c_str(), stdout); }
        std::fflush(stdout);
    }

    const std::string name = to_string(way.address());
    fmt::print("{}", chosen.json ? as_json(name, findings) : name + ": " + summary_of(findings));
    if (!chosen.junit_file.empty() && !(std::ofstream{chosen.junit_file} << as_junit(name, findings) << std::flush)) {
        throw std::system_error{errno, std::system_category(), chosen.junit_file};
    }
    return std::ranges::any_of(findings, breaks_a_must) ? exit_broken : 0;
}

void add_flags(tools::flag_parser& app, settings& chosen) {
    app.add_option("URL", chosen.url, "The server, such as rdma://host, verbs://host:20049 or iwarp://host")
        ->type_name("");
    app.add_option("--export", chosen.exported,
                   "An NFSv3 export to check chunks with, in a folder that is removed afterwards")
        ->type_name("PATH");
    app.value("--mount-port", "N", "The TCP port of MOUNT (ask rpcbind)", [&](const std::string& text) {
        chosen.mount_port = static_cast<std::uint16_t>(tools::parse_number(text, 1, UINT16_MAX));
    });
    auto* program = app.value("--program", "PROGRAM", "For NULL calls (ping, or else NFS)",
                              [&](const std::string& text) { chosen.program = rpcping::parse_program(text); });
    app.integer("--version", chosen.version, tools::parse_number, 0, UINT32_MAX,
                "Of that program; with no value, print our own")
        ->needs(program);
    app.repeatable("--only", "NAME", "The checks whose names start so; may be repeated",
                   [&](const std::string& start) { chosen.only.push_back(start); });
    app.value(
        "--timeout", "TIME", "For each answer (10 seconds); silence is a hundredth of it",
        [&](const std::string& text) { chosen.connection.connect_timeout = chosen.timeout = tools::parse_time(text); });
    app.add_flag_callback(
        "--windows", [&] { chosen.connection.strategy = rpcrdma::registration::windows; },
        "On verbs, use memory windows even on rxe, so that invalidation can be checked");
    app.add_sources(chosen.sources, "Connect from this address");
    app.add_fabric(chosen.connection.fabric);
    app.add_flag("--list", chosen.lists, "List the checks, and make none");
    app.add_flag("--json", chosen.json, "Print one JSON object");
    app.add_option("--junit", chosen.junit_file, "Also write the results there, as JUnit XML")->type_name("FILE");
    app.footer("It sends malformed messages, which may crash a server that has bugs. Use a test server.");
}

void cross_check(settings& chosen) {
    static_cast<void>(chosen.checks());
    if (chosen.lists) { return; }
    if (chosen.sources.size() > 1) { throw std::invalid_argument{"--source: give one address"}; }
    if (chosen.url.empty()) { throw std::invalid_argument{"the server's URL is missing"}; }
    chosen.server = tools::parse_url(chosen.url);
    if (chosen.server.scheme == transport::tcp) {
        throw std::invalid_argument{"tcp is not RPC over RDMA; use rdma, verbs or iwarp"};
    }
}

}  // namespace
}  // namespace conform

int main(int argc, char** argv) {
    return tools::run_program("rpcrdma-conform", conform::exit_cannot_check, [&] {
        conform::settings chosen;
        tools::flag_parser app{"Checks an RPC-over-RDMA server against RFC 8166, 8167, 8267 and 8797.",
                               "rpcrdma-conform"};
        conform::add_flags(app, chosen);
        if (const auto status = app.read(argc, argv, [&] { conform::cross_check(chosen); })) { return *status; }
        if (!chosen.lists) { return conform::check_server(chosen); }
        for (const conform::check& each : chosen.checks()) { fmt::print("{}\n", as_text(each)); }
        return 0;
    });
}
