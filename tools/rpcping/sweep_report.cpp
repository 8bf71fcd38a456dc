#include "sweep_report.hpp"

#include "tools/common/json.hpp"

#include <fmt/format.h>

#include <langinfo.h>

#include <algorithm>
#include <clocale>
#include <cmath>
#include <span>
#include <utility>

namespace rpcping {
namespace {

namespace json = boost::json;

constexpr int bar_columns = 23;
constexpr int line_columns = 79;

/// These are indexed by form.
constexpr std::array call_forms{"inline", "with a Read chunk", "in a position-zero chunk"};
constexpr std::array reply_forms{"inline", "with a Write chunk", "in a Reply chunk"};
constexpr std::array form_keys{"inline", "chunk", "long"};

const char* name_of(form shape, const std::array<const char*, 3>& names) {
    return names.at(static_cast<std::size_t>(shape));
}

struct column {
    [[nodiscard]] std::string figure(const step& taken) const {
        const double value = of(taken);
        return fmt::format("{:.{}f}", value, value < 10'000 ? decimals : 0);
    }

    std::string_view title;
    int decimals;
    double (*of)(const step&);
};

constexpr column calls_column{"calls/s", 0, [](const step& taken) { return taken.seen.calls_per_second(); }};
constexpr column latency_column{"p50 us", 1, [](const step& taken) { return taken.seen.latency_us(50); }};
constexpr column tail_column{"p99 us", 1, [](const step& taken) { return taken.seen.latency_us(99); }};
constexpr column bytes_column{"MB/s", 1, [](const step& taken) {
                                  return taken.seen.calls_per_second() *
                                         static_cast<double>(taken.settings.bytes_per_call()) / 1e6;
                              }};

/// It is padded to `bar_columns`.
std::string bar(double share, bar_style style) {
    constexpr std::array eighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    const bool in_blocks = style == bar_style::blocks;
    const long parts = in_blocks ? 8 : 1;
    const long length = std::lround(share * bar_columns * static_cast<double>(parts));
    std::string text;
    for (long index = 0; index < length / parts; ++index) { text += in_blocks ? "█" : "#"; }
    return text + eighths.at(length % parts) + std::string(bar_columns - (length + parts - 1) / parts, ' ');
}

std::string point_of(const step& taken) {
    if (taken.settings.sweeps(sweep_axis::depth)) { return std::to_string(taken.settings.depth); }
    const std::uint32_t size = taken.settings.size;
    if (size % (1 << 20) == 0) { return fmt::format("{} MiB", size >> 20); }
    return size % 1024 == 0 ? fmt::format("{} KiB", size >> 10) : std::to_string(size);
}

std::string rule_above(const step& taken) {
    const auto& connection = taken.seen.connection;
    if (connection && connection->remote.scheme == rpcrdma::transport::tcp) { return {}; }
    return fmt::format("{:-<{}}\n",
                       fmt::format("-- calls {}, replies {} ", name_of(taken.call_form(), call_forms),
                                   name_of(taken.reply_form(), reply_forms)),
                       line_columns);
}

std::string describe_sweep(const call_settings& settings) {
    std::string text = settings.op == operation::null ? fmt::format("procedure {}", settings.procedure)
                                                      : std::string{name_of(settings.op)};
    if (settings.sweeps(sweep_axis::size)) {
        text += fmt::format(" at depth {}", settings.depth);
    } else if (settings.moves_data()) {
        text += fmt::format(" of {} bytes", settings.size);
    }
    if (settings.threads > 1) { text += fmt::format(", on each of {} threads", settings.threads); }
    return settings.verify ? text + ", verified" : text;
}

std::string row(std::string_view point, std::string_view plain, const std::string& left, const std::string& right) {
    std::string text = fmt::format("{:>7} {:>7} {} {}", point, plain, left, right);
    return text.erase(text.find_last_not_of(' ') + 1) + '\n';
}

/// `left` and `right` have bars beside their figures, and the longest of each fills its column.
std::string table(std::span<const step> steps, std::string_view axis, const column& plain, const column& left,
                  const column& right, bar_style style) {
    const auto title = [](const column& shown) { return fmt::format("{:>7} {:{}}", shown.title, "", bar_columns); };
    const auto cell = [&](const column& shown, const step& taken) {
        const double most = shown.of(*std::ranges::max_element(steps, {}, shown.of));
        return fmt::format("{:>7} {}", shown.figure(taken), bar(most > 0 ? shown.of(taken) / most : 0, style));
    };
    std::string text = row(axis, plain.title, title(left), title(right));
    std::string last_rule;
    for (const step& taken : steps) {
        const std::string rule = rule_above(taken);
        if (rule != std::exchange(last_rule, rule)) { text += rule; }
        text += row(point_of(taken), plain.figure(taken), cell(left, taken), cell(right, taken));
    }
    return text;
}

}  // namespace

bar_style bars_for_locale() noexcept {
    const locale_t chosen = ::newlocale(LC_CTYPE_MASK, "", nullptr);
    if (chosen == nullptr) { return bar_style::ascii; }
    const bool has_utf8 = std::string_view{::nl_langinfo_l(CODESET, chosen)} == "UTF-8";
    ::freelocale(chosen);
    return has_utf8 ? bar_style::blocks : bar_style::ascii;
}

std::string as_curve(const std::vector<step>& steps, bar_style style) {
    const std::span<const step> drawn{
        steps.begin(), std::ranges::find_if(steps, [](const step& each) { return each.seen.failures > 0; })};
    if (drawn.empty()) { return {}; }
    const call_settings& settings = drawn.front().settings;
    const std::string top = heading(settings, drawn.front().seen) + labelled("sweep", describe_sweep(settings)) + '\n';
    // The step at the threshold is a fixed cost for each call, so it shows best in their rate.
    return top + (settings.sweeps(sweep_axis::size)
                      ? table(drawn, "size", latency_column, calls_column, bytes_column, style)
                      : table(drawn, "depth", settings.moves_data() ? bytes_column : tail_column, calls_column,
                              latency_column, style));
}

json::object as_json(const sweep_settings& plan, const std::vector<step>& steps, const std::optional<failure>& error) {
    json::array all;
    for (const step& taken : steps) {
        json::object each = as_json(taken.settings, taken.seen);
        each["call_form"] = name_of(taken.call_form(), form_keys);
        each["reply_form"] = name_of(taken.reply_form(), form_keys);
        all.emplace_back(std::move(each));
    }
    return {{"sweep", plan.axis == sweep_axis::size ? "size" : "depth"}, {"steps", all}, {"error", as_json(error)}};
}

}  // namespace rpcping
