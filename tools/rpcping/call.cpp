/// The calling command: a thread for each worker, while the main thread shows progress and waits for signals.

#include "tools/common/process.hpp"
#include "tools/common/threads.hpp"
#include "tools/common/trouble_log.hpp"
#include "worker.hpp"

#include <rpcrdma/rpcbind.hpp>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/core.h>

#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>

namespace rpcping {
namespace {

namespace asio = boost::asio;

constexpr std::chrono::milliseconds progress_interval{250};
constexpr std::string_view clear_line = "\r\x1b[K";

class worker_threads {
public:
    explicit worker_threads(const call_settings& settings) : settings_{settings} {
        for (std::uint32_t index = 0; index < settings.threads; ++index) { workers_.emplace_back(settings); }
    }

    /// Throws what a worker threw, such as std::bad_alloc.
    outcome run() {
        signals_.async_wait([this](boost::system::error_code, int) { stop_all(); });
        if (::isatty(STDERR_FILENO) != 0) { show_progress_later(0); }
        std::vector<std::future<outcome>> outcomes;
        std::deque<std::jthread> threads;
        try {
            for (worker& each : workers_) {
                std::packaged_task<outcome()> task{[&each] { return each.run(); }};
                outcomes.push_back(task.get_future());
                threads.push_back(tools::start_thread([this, work = std::move(task)]() mutable {
                    work();
                    const std::size_t finished = ++finished_;
                    if (finished == workers_.size()) { io_.stop(); }
                }));
            }
            io_.run();
        } catch (...) {
            for (worker& each : workers_) { each.abandon(); }
            throw;
        }
        if (progress_shown_) { fmt::print(stderr, "{}", clear_line); }
        outcome total;
        for (std::future<outcome>& each : outcomes) { total.add(each.get()); }
        return total;
    }

private:
    void stop_all() {
        for (worker& each : workers_) { each.stop(); }
    }

    void show_progress_later(std::uint64_t calls_before) {
        ticker_.expires_after(progress_interval);
        ticker_.async_wait([this, calls_before, since = std::chrono::steady_clock::now()](boost::system::error_code) {
            std::uint64_t calls = 0;
            for (const worker& each : workers_) { calls += each.calls_answered(); }
            const std::chrono::duration<double> span = std::chrono::steady_clock::now() - since;
            fmt::print(stderr, "{}{} calls, now {}", clear_line, calls,
                       describe_rate(settings_, calls - calls_before, span.count()));
            progress_shown_ = true;
            show_progress_later(calls);
        });
    }

    const call_settings& settings_;
    asio::io_context io_;
    asio::executor_work_guard<asio::io_context::executor_type> until_finished_{io_.get_executor()};
    asio::signal_set signals_{io_, SIGINT, SIGTERM};
    asio::steady_timer ticker_{io_};
    std::deque<worker> workers_;
    std::atomic<std::size_t> finished_ = 0;
    bool progress_shown_ = false;
};

}  // namespace

int run_calls(call_settings settings) {
    tools::raise_limits();
    // The calls would go on without a word on the rails that work.
    if (!settings.also.empty() || settings.sources.size() > 1) {
        settings.connection.log = tools::trouble_log("rpcping");
    }
    outcome seen;
    const auto port = settings.rpcbind ? rpcrdma::rpcbind_look_up(settings.server, settings.program, settings.version,
                                                                  settings.timeout)
                                       : settings.server.port;
    if (port) {
        settings.server.port = *port;
        seen = worker_threads{settings}.run();
    } else {
        seen.failures = 1;
        seen.first_failure = diagnose(settings, port.error(), {}, {});
    }
    if (!seen.first_failure && seen.latencies.size() == 0) {
        seen.first_failure = {"call", "interrupted before any reply came"};
    }
    if (seen.first_failure) { seen.first_failure->message = tools::with_flags(seen.first_failure->message); }

    fmt::print("{}", settings.json ? as_json(settings, seen) : as_text(settings, seen));
    if (std::fflush(stdout) != 0) { throw std::system_error{errno, std::system_category(), "cannot write the report"}; }
    if (!seen.first_failure) { return 0; }
    fmt::print(stderr, "rpcping: {}: {}: {}\n", to_string(settings.server), seen.first_failure->stage,
               seen.first_failure->message);
    return exit_failed;
}

}  // namespace rpcping
