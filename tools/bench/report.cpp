#include "report.hpp"

#include "sampler.hpp"
#include "tools/common/json.hpp"

#include <fmt/format.h>

#include <array>

namespace bench {
namespace {

std::string_view unit_of(const workload& load) {
    if (load.is_latency()) { return "µs"; }
    return load.op == operation::null ? "k calls/s" : "MB/s";
}

std::vector<double> figures_of(const entry& measured) {
    const workload& load = measured.load;
    std::vector<double> figures;
    for (const double seconds : measured.seconds_per_call) {
        const double rate = load.op == operation::null ? 1e-3 / seconds : load.size / seconds / 1e6;
        figures.push_back(load.is_latency() ? seconds * 1e6 : rate);
    }
    return figures;
}

/// Taken round by round, because the machine's speed drifts.
double ratio_of(const entry& measured, const comparison& within) {
    std::vector<double> ratios = figures_of(measured);
    std::ranges::transform(ratios, figures_of(within.entries.front()), ratios.begin(), std::divides{});
    return median(ratios);
}

std::string rounded(double figure) { return fmt::format("{:.{}f}", figure, figure < 100 ? 1 : 0); }

boost::json::object json_of(const entry& measured, const comparison& within) {
    const auto shown = [](double figure) { return tools::with_decimals(figure, 3); };
    const std::vector<double> figures = figures_of(measured);
    boost::json::array rounds;
    for (const double each : figures) { rounds.push_back(shown(each)); }
    return {{"case", within.name},
            {"side", measured.label},
            {"unit", unit_of(measured.load)},
            {"median", shown(median(figures))},
            {"ratio", shown(ratio_of(measured, within))},
            {"rounds", rounds}};
}

std::string verdict_of(const comparison& row) {
    const double ratio = ratio_of(row.entries[1], row);
    const bool is_latency = row.entries[1].load.is_latency();
    const bool met = is_latency ? ratio <= *row.target : ratio >= *row.target;
    return fmt::format("{} {:.2f}: {}", is_latency ? "≤" : "≥", *row.target, met ? "met" : "missed");
}

}  // namespace

std::string as_table(const std::vector<comparison>& results) {
    std::string text = "| Case | Side | Median | Range | Ratio | Target |\n|---|---|---|---|---|---|\n";
    for (const comparison& row : results) {
        for (const entry& each : row.entries) {
            const auto index = &each - row.entries.data();
            const std::vector<double> figures = figures_of(each);
            const auto [least, most] = std::ranges::minmax(figures);
            text += fmt::format("| {} | {} | {} {} | {}–{} | {} | {} |\n", index == 0 ? row.name : "", each.label,
                                rounded(median(figures)), unit_of(each.load), rounded(least), rounded(most),
                                index == 0 ? "" : fmt::format("{:.2f}", ratio_of(each, row)),
                                index == 1 && row.target ? verdict_of(row) : "");
        }
    }
    return text;
}

std::string as_json(const std::vector<comparison>& results) {
    std::vector<std::string> lines;
    for (const comparison& row : results) {
        for (const entry& each : row.entries) { lines.push_back(tools::json_text(json_of(each, row))); }
    }
    return fmt::format("[\n{}\n]\n", fmt::join(lines, ",\n"));
}

std::string as_chart(const std::vector<comparison>& results) {
    constexpr int left = 290;
    constexpr double full_width = 300;
    constexpr int line_height = 16;
    constexpr std::array colours{"#9aa0a6", "#1a73e8", "#8ab4f8", "#f9ab00"};

    std::string shapes;
    int y = line_height;
    for (const comparison& row : results) {
        shapes += fmt::format(R"(<text x="8" y="{}" font-weight="bold">{}</text>)", y + 11, row.name);
        for (const entry& each : row.entries) {
            const double ratio = ratio_of(each, row);
            const double width = full_width * std::min(each.load.is_latency() ? 1 / ratio : ratio, 1.3);
            shapes += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)"
                                  R"(<rect x="{}" y="{}" width="{:.0f}" height="13" fill="{}"/>)"
                                  R"(<text x="{:.0f}" y="{}">{} {}</text>)"
                                  "\n",
                                  left - 6, y + 11, each.label, left, y, width,
                                  colours[(&each - row.entries.data()) % colours.size()], left + width + 6, y + 11,
                                  rounded(median(figures_of(each))), unit_of(each.load));
            y += line_height;
        }
        y += line_height / 2;
    }
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="790" height="{}" font-family="sans-serif" font-size="12">)"
        R"(<rect width="100%" height="100%" fill="white"/>)"
        "\n{}</svg>\n",
        y + line_height / 2, shapes);
}

}  // namespace bench
