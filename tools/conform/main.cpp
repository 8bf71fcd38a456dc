#include "clients/client_run.hpp"
#include "report.hpp"
#include "server_flags.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/process.hpp"
#include "transport/net/socket_address.hpp"

#include <fstream>

namespace conform {
namespace {

constexpr int exit_broken = 1;
constexpr int exit_cannot_check = 3;

struct settings {
    [[nodiscard]] std::vector<rule> rules() const { return listens ? client_rules() : server_rules(); }

    run_settings shared;
    server_settings server;
    client_settings client;
    bool listens = false;
    std::optional<std::string> expect_file;
    known_failures known;
    std::string junit_file;
    bool json = false;
    bool lists = false;
};

rpcrdma::address parse_listen_url(const std::string& url) {
    rpcrdma::address local = parse_rdma_url(url);
    const auto numeric = rpcrdma::detail::socket_address::numeric(local.host, local.port);
    if (numeric && numeric->is_wildcard()) {
        throw std::invalid_argument{"'" + url + "' is every address; name the one that the client is to connect to"};
    }
    return local;
}

/// Call it after the flags for servers have been added, and before any others.
void add_client_flags(tools::flag_parser& app, settings& chosen) {
    const std::vector<CLI::Option*> for_servers = app.get_options(
        [&](CLI::Option* each) { return each != app.get_help_ptr() && !each->check_name("--mount-port"); });
    auto* const listen = app.value("--listen", "URL", "Check the client that connects to this address, and no server",
                                   [&](const std::string& url) {
                                       chosen.client.local = parse_listen_url(url);
                                       chosen.listens = true;
                                   });
    // CLI11's own excludes() would repeat itself on each of their lines in the help.
    listen->each([for_servers](const std::string&) {
        for (const CLI::Option* each : for_servers) {
            if (each->count() > 0) {
                throw std::invalid_argument{each->get_name() + " is for servers, and --listen for clients"};
            }
        }
    });
    app.value("--wait", "TIME", "For that client to start its work (5 minutes)",
              [&](const std::string& text) { chosen.client.wait = tools::parse_time(text); })
        ->needs(listen);
}

void add_flags(tools::flag_parser& app, settings& chosen) {
    run_settings& shared = chosen.shared;
    add_server_flags(app, chosen.server, shared);
    add_client_flags(app, chosen);
    app.repeatable("--only", "NAME", "The checks whose names start so; may be repeated",
                   [&](const std::string& start) { shared.only.push_back(start); });
    app.value("--expect", "FILE", "A file with the names of checks that may fail",
              [&](const std::string& path) { chosen.expect_file = path; });
    app.value(
        "--timeout", "TIME", "For each answer (10 seconds); silence is a hundredth of it",
        [&](const std::string& text) { shared.connection.connect_timeout = shared.timeout = tools::parse_time(text); });
    app.add_fabric(shared.connection.fabric);
    app.add_flag("--list", chosen.lists, "List the checks, and make none");
    app.add_flag("--json", chosen.json, "Print one JSON object");
    app.add_option("--junit", chosen.junit_file, "Also write the results there, as JUnit XML")->type_name("FILE");
    app.footer("It sends malformed messages, which may crash a server or client that has bugs. Use a test machine.");
}

void check_flags(settings& chosen) {
    const std::vector<rule> rules = chosen.rules();
    for (const std::string& start : chosen.shared.only) {
        if (std::ranges::none_of(rules, [&](const rule& each) { return each.name.starts_with(start); })) {
            throw std::invalid_argument{"--only: no check starts with '" + start + "'; see --list"};
        }
    }
    if (chosen.expect_file) { chosen.known = known_failures::read(*chosen.expect_file, rules); }
    chosen.client.mount_port = chosen.server.mount_port.value_or(0);
    if (!chosen.lists && !chosen.listens) { cross_check(chosen.server); }
}

int list_checks(const settings& chosen) {
    for (const rule& each : chosen.rules()) {
        if (!chosen.shared.selects(each.name)) { continue; }
        fmt::print("{}{}\n", as_text(each), chosen.known.lists(each) ? " (a known failure)" : "");
    }
    return 0;
}

void write_junit(const report& made, const settings& chosen) {
    if (!chosen.junit_file.empty() && !(std::ofstream{chosen.junit_file} << as_junit(made) << std::flush)) {
        throw std::system_error{errno, std::system_category(), chosen.junit_file};
    }
}

void fill_in(report& made, const settings& chosen) {
    const auto note = [&](const finding& one) {
        made.findings.push_back(one);
        if (!chosen.json) { tools::announce(as_text(one, made.known)); }
    };
    if (chosen.listens) {
        const client_outcome outcome = check_client(chosen.client, chosen.shared, note);
        made.peer = outcome.host;
        made.error = outcome.shortfall;
    } else {
        made.peer = check_server(chosen.server, chosen.shared, note);
    }
}

int make_checks(const settings& chosen) {
    tools::raise_limits();
    report made{.role = chosen.listens ? "client" : "server", .known = chosen.known};
    // However this run ends, the file of an earlier one must not pass for its own.
    write_junit({.role = made.role, .error = "the run has not ended"}, chosen);
    try {
        fill_in(made, chosen);
    } catch (const std::runtime_error& failure) {
        made.error = failure.what();
        write_junit(made, chosen);
        throw;
    }
    tools::announce(chosen.json ? as_json(made) : summary_of(made));
    write_junit(made, chosen);
    if (!made.error.empty()) { throw std::runtime_error{made.error}; }
    if (std::ferror(stdout) != 0) { throw std::runtime_error{"cannot write the report to standard output"}; }
    return made.breaks_a_must() ? exit_broken : 0;
}

}  // namespace
}  // namespace conform

int main(int argc, char** argv) {
    return tools::run_program("rpcrdma-conform", conform::exit_cannot_check, [&] {
        conform::settings chosen;
        tools::flag_parser app{"Checks an RPC-over-RDMA server or client against RFC 8166, 8167, 8267 and 8797.",
                               "rpcrdma-conform"};
        conform::add_flags(app, chosen);
        if (const auto status = app.read(argc, argv, [&] { conform::check_flags(chosen); })) { return *status; }
        return chosen.lists ? conform::list_checks(chosen) : conform::make_checks(chosen);
    });
}
