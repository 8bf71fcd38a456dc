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

bool fails_a_must(const finding& one) noexcept {
    return one.outcome == verdict::fail && one.checked.level == strength::must;
}

auto count(const report& all, verdict outcome) { return std::ranges::count(all.findings, outcome, &finding::outcome); }

auto count_known(const report& all) {
    return std::ranges::count_if(all.findings, [&](const finding& each) { return all.known.excuses(each); });
}

std::string details_of(const mismatch& failure) {
    return fmt::format("        sent      {}\n        expected  {}\n        seen      {}\n", failure.sent,
                       failure.expected, failure.seen);
}

json::object json_of(const finding& one, const known_failures& known) {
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
    if (known.lists(one.checked)) { entry["known"] = true; }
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

bool report::breaks_a_must() const {
    return std::ranges::any_of(findings,
                               [&](const finding& each) { return fails_a_must(each) && !known.excuses(each); });
}

std::string as_text(const rule& one) {
    return fmt::format("{:<6}  RFC {:<12}  {:<22}  {}", name_of(one.level), one.section, one.name, one.requirement);
}

std::string as_text(const finding& one, const known_failures& known) {
    std::string remark = one.reason;
    if (known.excuses(one)) { remark = "a known failure"; }
    if (known.lists(one.checked) && one.outcome == verdict::pass) {
        remark = "listed as a known failure, but it passes";
    }
    return fmt::format("{}  {}{}\n{}", name_of(one.outcome), as_text(one.checked),
                       remark.empty() ? "" : " (" + remark + ")",
                       one.outcome == verdict::fail ? details_of(one.failure) : "");
}

std::string summary_of(const report& all) {
    const auto musts = std::ranges::count_if(all.findings, fails_a_must);
    const auto known = count_known(all);
    return fmt::format("{}: {} passed, {} MUST and {} SHOULD failed{}, {} skipped\n", all.peer,
                       count(all, verdict::pass), musts, count(all, verdict::fail) - musts,
                       known == 0 ? "" : fmt::format(" ({} known)", known), count(all, verdict::skip));
}

std::string as_json(const report& all) {
    json::array checks;
    for (const finding& each : all.findings) { checks.push_back(json_of(each, all.known)); }
    const json::object whole{{all.role, all.peer},
                             {"passed", count(all, verdict::pass)},
                             {"failed", count(all, verdict::fail)},
                             {"failed_must", std::ranges::count_if(all.findings, fails_a_must)},
                             {"failed_known", count_known(all)},
                             {"skipped", count(all, verdict::skip)},
                             {"error", all.error.empty() ? json::value{} : json::value(all.error)},
                             {"checks", checks}};
    return tools::json_text(whole) + '\n';
}

std::string as_junit(const report& all) {
    const bool is_whole = all.error.empty();
    std::string text = fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>)"
                                   "\n"
                                   R"(<testsuite name="rpcrdma-conform {}" tests="{}" failures="{}" skipped="{}"{}>)"
                                   "\n",
                                   for_xml(all.peer), all.findings.size() + (is_whole ? 0 : 1),
                                   count(all, verdict::fail) - count_known(all),
                                   count(all, verdict::skip) + count_known(all), is_whole ? "" : R"( errors="1")");
    for (const finding& each : all.findings) {
        const rule& checked = each.checked;
        text += fmt::format(R"(  <testcase classname="RFC {}" name="{}">)", checked.section, checked.name);
        if (each.outcome == verdict::skip) {
            text += fmt::format(R"(<skipped message="{}"/>)", for_xml(each.reason));
        } else if (all.known.excuses(each)) {
            // JUnit has no word for this, and a failure would turn the CI red.
            text +=
                fmt::format(R"(<skipped message="a known failure">{}</skipped>)", for_xml(details_of(each.failure)));
        } else if (each.outcome == verdict::fail) {
            text += fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(checked.level),
                                for_xml(checked.requirement), for_xml(details_of(each.failure)));
        }
        text += "</testcase>\n";
    }
    if (!is_whole) {
        text += fmt::format(R"(  <testcase classname="rpcrdma-conform" name="run"><error message="{}"/></testcase>{})",
                            for_xml(all.error), '\n');
    }
    return text + "</testsuite>\n";
}

}  // namespace conform
