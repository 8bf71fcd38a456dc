/// `rpcping doctor`.

#include "checks.hpp"
#include "tools/common/json.hpp"
#include "tools/common/process.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace rpcping {
namespace {

namespace json = boost::json;

std::string_view name_of(verdict result) noexcept {
    constexpr std::array<std::string_view, 4> names{"ok", "skipped", "warning", "failed"};
    return names[static_cast<std::size_t>(result)];
}

void print_diagnosis(const diagnosis& found) {
    fmt::print("{:<9}{:<14}{}\n", name_of(found.result), found.check, found.seen);
    if (!found.cure.empty()) { fmt::print("{:<23}cure: {}\n", "", found.cure); }
}

json::value json_of(const diagnosis& found) {
    return json::object{{"check", found.check},
                        {"result", name_of(found.result)},
                        {"seen", found.seen},
                        {"cure", found.cure.empty() ? json::value() : json::value(found.cure)}};
}

/// Adds the checks of the way to the server, and returns the client's statistics if there was a client.
std::string check_way(const doctor_settings& settings, const rpcrdma::address& server, const host_facts& host,
                      diagnoses& found) {
    const auto source = settings.sources.empty() ? source_for(server) : settings.sources.front();
    if (!source) {
        found.push_back({"route", verdict::failed, "cannot reach " + server.host, source.error().message()});
        return {};
    }
    if (!is_own(*source)) {
        found.push_back({"route", verdict::failed, *source + " is no address of this host",
                         "give --source one that `ip address` shows"});
        return {};
    }
    if (server.scheme != rpcrdma::transport::iwarp) { found.push_back(check_route(host, *source)); }
    std::string statistics;
    std::ranges::move(check_server(settings, statistics), std::back_inserter(found));
    return statistics;
}

}  // namespace

int run_doctor(const doctor_settings& settings) {
    const host_facts host = gather_host_facts();
    diagnoses found = check_host(host);
    const std::string statistics = settings.server ? check_way(settings, *settings.server, host, found) : "";
    const auto failed = std::ranges::count(found, verdict::failed, &diagnosis::result);
    const auto warnings = std::ranges::count(found, verdict::warning, &diagnosis::result);

    if (settings.json) {
        json::array checks;
        for (const diagnosis& each : found) { checks.push_back(json_of(each)); }
        json::object report = rpcping::json_of(host);
        report.insert({{"version", tools::version()},
                       {"kernel", host.kernel},
                       {"server", settings.server ? json::value(to_string(*settings.server)) : json::value()},
                       {"checks", checks},
                       {"failed", failed},
                       {"warnings", warnings},
                       {"statistics", statistics.empty() ? json::value() : tools::parse_json(statistics)}});
        fmt::print("{}\n", tools::json_text(report));
    } else {
        std::ranges::for_each(found, print_diagnosis);
        fmt::print("{} failed, {} with a warning{}\n", failed, warnings,
                   settings.server ? "" : "; give a HOST to check the way there too");
    }
    return failed > 0 ? exit_failed : 0;
}

}  // namespace rpcping
