#include "report.hpp"

#include "sampler.hpp"
#include "tools/common/json.hpp"

#include <fmt/format.h>

#include <array>
#include <span>

namespace bench {
namespace {

std::string_view unit_of(const workload& load) {
    if (load.is_latency()) { return "µs"; }
    return load.moves_data() ? "MB/s" : "k calls/s";
}

std::vector<double> figures_of(const entry& measured) {
    const workload& load = measured.load;
    std::vector<double> figures;
    for (const auto [seconds, ignored] : measured.rounds) {
        const double rate = load.moves_data() ? load.size / seconds / 1e6 : 1e-3 / seconds;
        figures.push_back(load.is_latency() ? seconds * 1e6 : rate);
    }
    return figures;
}

double median_of(const entry& measured, double sample::* field) {
    std::vector<double> values(measured.rounds.size());
    std::ranges::transform(measured.rounds, values.begin(), field);
    return median(values);
}

const entry& baseline_of(const comparison& row) {
    return *std::ranges::min_element(std::span{row.entries}.first(row.baselines), {},
                                     [](const entry& each) { return median_of(each, &sample::seconds); });
}

/// Taken round by round, because the machine's speed drifts.
std::vector<double> ratios_of(const entry& measured, const comparison& within) {
    std::vector<double> ratios = figures_of(measured);
    std::ranges::transform(ratios, figures_of(baseline_of(within)), ratios.begin(), std::divides{});
    return ratios;
}

double ratio_of(const entry& measured, const comparison& within) { return median(ratios_of(measured, within)); }

double server_cpu_us(const entry& measured) { return median_of(measured, &sample::server_seconds) * 1e6; }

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
            {"rounds", rounds},
            {"server_cpu_us", shown(server_cpu_us(measured))}};
}

std::string ratio_cell(const entry& measured, const comparison& within) {
    if (&measured == &baseline_of(within)) { return ""; }
    const auto [least, most] = std::ranges::minmax(ratios_of(measured, within));
    return fmt::format("{:.2f} ({:.2f}–{:.2f})", ratio_of(measured, within), least, most);
}

}  // namespace

std::string as_table(const std::vector<comparison>& results) {
    std::string text =
        "| Case | Side | Median | Range | Ratio | Server's CPU for a call |\n|---|---|---|---|---|---|\n";
    for (const comparison& row : results) {
        for (const entry& each : row.entries) {
            const auto index = &each - row.entries.data();
            const std::vector<double> figures = figures_of(each);
            const auto [least, most] = std::ranges::minmax(figures);
            text +=
                fmt::format("| {} | {} | {} {} | {}–{} | {} | {} |\n", index == 0 ? row.name : "", each.label,
                            rounded(median(figures)), unit_of(each.load), rounded(least), rounded(most),
                            ratio_cell(each, row), server_cpu_us(each) > 0 ? rounded(server_cpu_us(each)) + " µs" : "");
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
    constexpr double full_width = 380;
    constexpr int line_height = 16;
    constexpr std::array colours{"#9aa0a6", "#1a73e8", "#8ab4f8", "#f9ab00"};

    std::string shapes;
    int y = line_height;
    for (const comparison& row : results) {
        shapes += fmt::format(R"(<text x="8" y="{}" font-weight="bold">{}</text>)", y + 11, row.name);
        const auto speed_of = [](const entry& each) { return 1 / median_of(each, &sample::seconds); };
        const double fastest = speed_of(*std::ranges::max_element(row.entries, {}, speed_of));
        for (const entry& each : row.entries) {
            const double width = full_width * speed_of(each) / fastest;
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
