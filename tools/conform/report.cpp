#include "report.hpp"

#include "tools/common/json.hpp"

#include <fmt/format.h>

namespace conform {
namespace {

using tools::json_string;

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

std::string for_xml(std::string_view text) {
    std::string escaped;
    for (const char each : text) {
        escaped += each == '&' || each == '<' || each == '"' ? fmt::format("&#{};", int{each}) : std::string{each};
    }
    return escaped;
}

}  // namespace

std::vector<check> all_checks() {
    std::vector<check> all;
    for (const auto group : {header_checks, connection_checks, read_checks, write_checks, backchannel_checks}) {
        std::ranges::copy(group(), std::back_inserter(all));
    }
    return all;
}

finding run(const check& one, const subject& on) {
    try {
        one.run(on);
        return {one};
    } catch (const skipped& why) {
        return {.checked = one, .outcome = verdict::skip, .reason = why.reason};
    } catch (const mismatch& failure) {
        return {one, verdict::fail, {}, failure};
    } catch (const std::system_error& failure) {
        throw_if_own_shortage(failure.code());
        return {one,
                verdict::fail,
                {},
                {"nothing yet", "a connection that stays open, and memory to expose", failure.what()}};
    }
}

bool breaks_a_must(const finding& one) noexcept {
    return one.outcome == verdict::fail && one.checked.level == strength::must;
}

std::string as_text(const check& one) {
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
    std::vector<std::string> entries;
    for (const auto& [checked, outcome, reason, failure] : all) {
        std::string more = outcome == verdict::skip ? ",\"reason\":" + json_string(reason) : "";
        if (outcome == verdict::fail) {
            more = fmt::format(R"(,"sent":{},"expected":{},"seen":{})", json_string(failure.sent),
                               json_string(failure.expected), json_string(failure.seen));
        }
        const std::string_view section = checked.section;
        entries.push_back(
            fmt::format(R"({{"name":"{}","rfc":{},"section":"{}","level":"{}","requirement":{},"result":"{}"{}}})",
                        checked.name, section.substr(0, 4), section.substr(5), name_of(checked.level),
                        json_string(checked.requirement), name_of(outcome), more));
    }
    return fmt::format(R"({{"server":{},"passed":{},"failed":{},"failed_must":{},"skipped":{},"checks":[{}]}})"
                       "\n",
                       json_string(server), count(all, verdict::pass), count(all, verdict::fail),
                       std::ranges::count_if(all, breaks_a_must), count(all, verdict::skip), fmt::join(entries, ","));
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
