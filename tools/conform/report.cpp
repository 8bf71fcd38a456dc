#include "report.hpp"

#include "tools/common/json.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace conform {
namespace {

namespace json = boost::json;

std::string_view name_of(strength level) noexcept { return level == strength::must ? "MUST" : "SHOULD"; }

std::string_view name_of(verdict outcome) noexcept {
    constexpr std::array names{"pass", "fail", "skip"};
    return names[static_cast<std::size_t>(outcome)];
}

auto count(const std::vector<finding>& all, verdict outcome) {
    return std::ranges::count(all, outcome, &finding::outcome);
}

std::string details_of(const mismatch& failure) {
    return fmt::format("        sent      {}\n        expected  {}\n        seen      {}\n", failure.sent,
                       failure.expected, failure.seen);
}

json::object json_of(const finding& one) {
    const std::string section{one.checked.section};
    json::object entry{{"name", one.checked.name},
                       {"rfc", std::stoi(section)},
                       {"section", section.substr(section.find(' ') + 1)},
                       {"level", name_of(one.checked.level)},
                       {"requirement", one.checked.requirement},
                       {"result", name_of(one.outcome)}};
    if (one.outcome == verdict::skip) { entry["reason"] = one.reason; }
    if (one.outcome == verdict::fail) {
        entry.insert({{"sent", one.failure.sent}, {"expected", one.failure.expected}, {"seen", one.failure.seen}});
    }
    return entry;
}

std::string for_xml(std::string_view text) {
    std::string escaped;
    for (const char each : text) {
        escaped += each == '&' || each == '<' || each == '"' ? fmt::format("&#{};", int{each}) : std::string{each};
    }
    return escaped;
}

}  // namespace

bool breaks_a_must(const finding& one) noexcept {
    return one.outcome == verdict::fail && one.checked.level == strength::must;
}

std::string as_text(const rule& one) {
    return fmt::format("{:<6}  RFC {:<12}  {:<22}  {}", name_of(one.level), one.section, one.name, one.requirement);
}

std::string as_text(const finding& one) {
    return fmt::format("{}  {}{}\n{}", name_of(one.outcome), as_text(one.checked),
                       one.reason.empty() ? "" : " (" + one.reason + ")",
                       one.outcome == verdict::fail ? details_of(one.failure) : "");
}

std::string summary_of(const std::vector<finding>& all) {
    const auto musts = std::ranges::count_if(all, breaks_a_must);
    return fmt::format("{} passed, {} MUST and {} SHOULD failed, {} skipped\n", count(all, verdict::pass), musts,
                       count(all, verdict::fail) - musts, count(all, verdict::skip));
}

std::string as_json(const std::string& server, const std::vector<finding>& all) {
    json::array checks;
    for (const finding& each : all) { checks.push_back(json_of(each)); }
    const json::object report{{"server", server},
                              {"passed", count(all, verdict::pass)},
                              {"failed", count(all, verdict::fail)},
                              {"failed_must", std::ranges::count_if(all, breaks_a_must)},
                              {"skipped", count(all, verdict::skip)},
                              {"checks", checks}};
    return tools::json_text(report) + '\n';
}

std::string as_junit(const std::string& server, const std::vector<finding>& all) {
    std::string text = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>)"
                                   "\n"
                                   R"(<testsuite name="rpcrdma-conform {}" tests="{}" failures="{}" skipped="{}">)"
                                   "\n",
                                   for_xml(server), all.size(), count(all, verdict::fail), count(all, verdict::skip));
    for (const auto& [checked, outcome, reason, failure] : all) {
        text += fmt::format(R"(  <testcase classname="RFC {}" name="{}">)", checked.section, checked.name);
        if (outcome == verdict::skip) { text += fmt::format(R"(<skipped message="{}"/>)", for_xml(reason)); }
        if (outcome == verdict::fail) {
            text += fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(checked.level),
                                for_xml(checked.requirement), for_xml(details_of(failure)));
        }
        text += "</testcase>\n";
    }
    return text + "</testsuite>\n";
}

}  // namespace conform
