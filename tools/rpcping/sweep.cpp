#include "sweep.hpp"

#include "tools/common/input.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace rpcping {
namespace {

std::vector<std::uint32_t> doubling(std::uint32_t from, std::uint32_t to) {
    std::vector<std::uint32_t> points;
    for (; from < to; from *= 2) { points.push_back(from); }
    points.push_back(to);
    return points;
}

form form_of(std::uint64_t in_chunks, std::uint64_t long_messages) noexcept {
    if (long_messages > 0) { return form::long_message; }
    return in_chunks > 0 ? form::chunk : form::inlined;
}

bool has_worked(const step& taken) noexcept { return !taken.seen.first_failure && taken.seen.latencies.size() > 0; }

class sweeper {
public:
    sweeper(const call_settings& settings, const measurer& measure) : settings_{settings}, measure_{measure} {}

    std::vector<step> run(const sweep_settings& plan) {
        bool seeks_threshold = plan.axis == sweep_axis::size && plan.chosen != sweep_points::list;
        for (const std::uint32_t point : plan.points) {
            step next = take(point);
            if (seeks_threshold && has_worked(next) && !next.is_inline()) {
                seeks_threshold = false;
                if (!steps_.empty() && !add_threshold(steps_.back().settings.size, point)) { break; }
            }
            if (!add(std::move(next))) { break; }
        }
        return std::move(steps_);
    }

private:
    [[nodiscard]] step take(std::uint32_t point) const {
        step taken{settings_, {}};
        (settings_.sweeps(sweep_axis::size) ? taken.settings.size : taken.settings.depth) = point;
        taken.seen = measure_(taken.settings);
        return taken;
    }

    [[nodiscard]] step try_one_call(std::uint32_t size) const {
        step trial{settings_, {}};
        call_settings& once = trial.settings;
        once.size = size;
        once.count = once.depth = once.threads = once.connections = 1;
        once.duration.reset();
        trial.seen = measure_(once);
        return trial;
    }

    /// Returns whether to go on.
    bool add(step taken) {
        const bool worked = has_worked(taken);
        if (worked || taken.seen.first_failure) { steps_.push_back(std::move(taken)); }
        return worked;
    }

    /// How much of the threshold is left for data depends on the credential, the file handle and the library's choice
    /// of chunks. So it is found by bisection, and not worked out. Returns whether to go on.
    bool add_threshold(std::uint32_t below, std::uint32_t above) {
        std::uint32_t fits = below;
        std::uint32_t spills = above;
        while (spills - fits > 1) {
            const std::uint32_t middle = fits + (spills - fits) / 2;
            step trial = try_one_call(middle);
            if (!has_worked(trial)) { return add(std::move(trial)); }
            (trial.is_inline() ? fits : spills) = middle;
        }
        return (fits == below || add(take(fits))) && (spills == above || add(take(spills)));
    }

    const call_settings& settings_;
    const measurer& measure_;
    std::vector<step> steps_;
};

}  // namespace

sweep_settings parse_sweep(std::string_view text) {
    const std::size_t equals = text.find_first_of("=:");
    const std::string axis = tools::lower_case(text.substr(0, equals));
    const bool by_size = axis == "size" || axis == "sizes";
    if (!by_size && axis != "depth" && axis != "depths") {
        throw std::invalid_argument{
            fmt::format("'{}' is not size or depth, nor like size=1k..64k or depth=1,8,64", text)};
    }
    const sweep_axis swept = by_size ? sweep_axis::size : sweep_axis::depth;
    if (equals == std::string_view::npos) {
        return {swept, sweep_points::usual, by_size ? doubling(256, 1 << 20) : doubling(1, 128)};
    }

    const auto point = [by_size](std::string_view word) {
        return static_cast<std::uint32_t>(by_size ? tools::parse_size(word, 1, max_size)
                                                  : tools::parse_number(word, 1, max_depth));
    };
    std::string_view rest = text.substr(equals + 1);
    if (const std::size_t dots = rest.find(".."); dots != std::string_view::npos) {
        const auto [from, to] = std::ranges::minmax({point(rest.substr(0, dots)), point(rest.substr(dots + 2))});
        return {swept, sweep_points::range, doubling(from, to)};
    }
    std::vector<std::uint32_t> points;
    for (std::size_t comma = 0; comma != std::string_view::npos; rest.remove_prefix(comma + 1)) {
        comma = rest.find(',');
        points.push_back(point(rest.substr(0, comma)));
    }
    std::ranges::sort(points);
    return {swept, sweep_points::list, points};
}

form step::call_form() const noexcept { return form_of(seen.counters.read_chunk_calls, seen.counters.long_calls); }

form step::reply_form() const noexcept {
    // Any chunk is that of a READ which has verified the WRITE.
    if (settings.op == operation::write) { return form::inlined; }
    return form_of(seen.counters.write_chunk_replies, seen.counters.long_replies);
}

std::vector<step> run_sweep(const call_settings& settings, const measurer& measure) {
    return sweeper{settings, measure}.run(settings.sweep.value());
}

}  // namespace rpcping
