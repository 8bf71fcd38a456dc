#include "worker_threads.hpp"

#include "tools/common/threads.hpp"

#include <fmt/core.h>

#include <unistd.h>

#include <deque>
#include <future>

namespace rpcping {
namespace {

using clock = std::chrono::steady_clock;

/// A line on a terminal, which is rewritten in place and gone at the end.
class progress_line {
public:
    explicit progress_line(const call_settings& settings) : settings_{settings} {
        if (!settings.sweep) { return; }
        step_ = settings.sweeps(sweep_axis::size) ? fmt::format("size {}: ", settings.size)
                                                  : fmt::format("depth {}: ", settings.depth);
        write(step_);
    }
    progress_line(const progress_line&) = delete;
    progress_line& operator=(const progress_line&) = delete;
    ~progress_line() {
        if (is_shown_) { write({}); }
    }

    [[nodiscard]] clock::time_point due() const noexcept {
        return is_wanted_ ? since_ + interval : clock::time_point::max();
    }

    void show(std::uint64_t calls) {
        const clock::time_point now = clock::now();
        const std::chrono::duration<double> span = now - std::exchange(since_, now);
        write(fmt::format("{}{} calls, now {}", step_, calls,
                          describe_rate(settings_, calls - std::exchange(calls_before_, calls), span.count())));
    }

private:
    static constexpr std::chrono::milliseconds interval{250};

    /// It ignores a failure, as when the terminal has hung up.
    void write(const std::string& text) noexcept {
        if (!is_wanted_) { return; }
        std::fprintf(stderr, "\r\x1b[K%s", text.c_str());
        is_shown_ = true;
    }

    const call_settings& settings_;
    std::string step_;
    bool is_wanted_ = ::isatty(STDERR_FILENO) != 0;
    bool is_shown_ = false;
    clock::time_point since_ = clock::now();
    std::uint64_t calls_before_ = 0;
};

}  // namespace

outcome run_workers(main_loop& loop, const call_settings& settings,
                    const std::vector<std::unique_ptr<worker>>& workers) {
    progress_line progress{settings};
    std::atomic<std::size_t> finished = 0;
    std::vector<std::future<outcome>> outcomes;
    std::deque<std::jthread> threads;
    try {
        for (const auto& each : workers) {
            std::packaged_task<outcome()> task{[&each] { return each->run(); }};
            outcomes.push_back(task.get_future());
            threads.push_back(tools::start_thread([&, work = std::move(task)]() mutable {
                work();
                ++finished;
                loop.wake();
            }));
        }
        while (!loop.run_until([&] { return finished == workers.size() || loop.is_interrupted(); }, progress.due())) {
            std::uint64_t calls = 0;
            for (const auto& each : workers) { calls += each->calls_answered(); }
            progress.show(calls);
        }
        if (loop.is_interrupted()) { std::ranges::for_each(workers, &worker::stop); }
    } catch (...) {
        std::ranges::for_each(workers, &worker::abandon);
        throw;
    }
    outcome total;
    for (std::future<outcome>& each : outcomes) { total.add(each.get()); }
    return total;
}

}  // namespace rpcping
