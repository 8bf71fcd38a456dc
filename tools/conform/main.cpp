#include "report.hpp"
#include "server_flags.hpp"
#include "tools/common/flag_parser.hpp"
#include "tools/common/process.hpp"

#include <fstream>

namespace conform {
namespace {

constexpr int exit_broken = 1;
constexpr int exit_cannot_check = 3;

struct settings {
    run_settings shared;
    server_settings server;
    std::string junit_file;
    bool json = false;
    bool lists = false;
};

void add_flags(tools::flag_parser& app, settings& chosen) {
    run_settings& shared = chosen.shared;
    add_server_flags(app, chosen.server, shared);
    app.repeatable("--only", "NAME", "The checks whose names start so; may be repeated",
                   [&](const std::string& start) { shared.only.push_back(start); });
    app.value(
        "--timeout", "TIME", "For each answer (10 seconds); silence is a hundredth of it",
        [&](const std::string& text) { shared.connection.connect_timeout = shared.timeout = tools::parse_time(text); });
    app.add_fabric(shared.connection.fabric);
    app.add_flag("--list", chosen.lists, "List the checks, and make none");
    app.add_flag("--json", chosen.json, "Print one JSON object");
    app.add_option("--junit", chosen.junit_file, "Also write the results there, as JUnit XML")->type_name("FILE");
    app.footer("It sends malformed messages, which may crash a server that has bugs. Use a test server.");
}

void check_flags(settings& chosen) {
    const std::vector<rule> rules = server_rules(chosen.server);
    for (const std::string& start : chosen.shared.only) {
        if (std::ranges::none_of(rules, [&](const rule& each) { return each.name.starts_with(start); })) {
            throw std::invalid_argument{"--only: no check starts with '" + start + "'; see --list"};
        }
    }
    if (!chosen.lists) { cross_check(chosen.server); }
}

int list_checks(const settings& chosen) {
    for (const rule& each : server_rules(chosen.server)) {
        if (chosen.shared.selects(each.name)) { fmt::print("{}\n", as_text(each)); }
    }
    return 0;
}

int make_checks(const settings& chosen) {
    tools::raise_limits();
    std::vector<finding> findings;
    const std::string name = check_server(chosen.server, chosen.shared, [&](const finding& made) {
        findings.push_back(made);
        if (!chosen.json) { tools::announce(as_text(made)); }
    });
    fmt::print("{}", chosen.json ? as_json(name, findings) : name + ": " + summary_of(findings));
    if (!chosen.junit_file.empty() && !(std::ofstream{chosen.junit_file} << as_junit(name, findings) << std::flush)) {
        throw std::system_error{errno, std::system_category(), chosen.junit_file};
    }
    return std::ranges::any_of(findings, breaks_a_must) ? exit_broken : 0;
}

}  // namespace
}  // namespace conform

int main(int argc, char** argv) {
    return tools::run_program("rpcrdma-conform", conform::exit_cannot_check, [&] {
        conform::settings chosen;
        tools::flag_parser app{"Checks an RPC-over-RDMA server against RFC 8166, 8167, 8267 and 8797.",
                               "rpcrdma-conform"};
        conform::add_flags(app, chosen);
        if (const auto status = app.read(argc, argv, [&] { conform::check_flags(chosen); })) { return *status; }
        return chosen.lists ? conform::list_checks(chosen) : conform::make_checks(chosen);
    });
}
