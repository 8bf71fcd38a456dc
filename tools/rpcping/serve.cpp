/// The serving command: a thread for each loop, while the main thread runs PING_DELAY's timers and waits for signals.

#include "ping_service.hpp"
#include "settings.hpp"

#include <rpcrdma/server.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/core.h>

#include <csignal>
#include <deque>
#include <thread>

namespace rpcping {
namespace {

namespace asio = boost::asio;

constexpr std::uint32_t nfs_program = 100003;

/// Runs a loop for as long as it lives, and then until that has nothing left to do.
class loop_thread {
public:
    loop_thread() {
        thread_ = std::jthread{[this] { io_.run(); }};
    }
    [[nodiscard]] asio::any_io_executor executor() noexcept { return io_.get_executor(); }

private:
    asio::io_context io_{1};
    std::jthread thread_;
    asio::executor_work_guard<asio::io_context::executor_type> running_{io_.get_executor()};  // Ends before the join.
};

void answer_null(rpcrdma::request call) {
    if (call.procedure() != 0) { return call.fail(rpcrdma::errc::procedure_unavailable); }
    call.reply();
}

void print_trouble(rpcrdma::log_level level, std::string_view line) {
    if (level >= rpcrdma::log_level::warning) {
        std::fprintf(stderr, "rpcping: %.*s\n", static_cast<int>(line.size()), line.data());
    }
}

}  // namespace

int run_server(const serve_settings& settings) {
    asio::io_context io;
    asio::signal_set signals{io, SIGINT, SIGTERM};
    signals.async_wait([&](boost::system::error_code, int) { io.stop(); });
    ping_service service{[&](std::chrono::milliseconds wait, std::function<void()> then) {
        auto timer = std::make_shared<asio::steady_timer>(io, wait);
        timer->async_wait([timer, then = std::move(then)](boost::system::error_code) { then(); });
    }};

    std::deque<loop_thread> loops(settings.threads);
    std::vector<asio::any_io_executor> executors;
    executors.reserve(loops.size());
    for (loop_thread& each : loops) { executors.push_back(each.executor()); }
    rpcrdma::server_options options{.connection = settings.connection};
    options.connection.log = print_trouble;

    rpcrdma::server server{executors, options};
    server.serve(ping::program, ping::version, std::ref(service));
    server.serve(nfs_program, 3, answer_null);
    server.serve(nfs_program, 4, answer_null);
    const auto bound = server.try_listen(settings.local);
    if (!bound) {
        fmt::print(stderr, "rpcping: {}: listen: {}\n", to_string(settings.local), bound.error().message());
        return exit_failed;
    }
    for (const rpcrdma::address& each : *bound) { fmt::print("listening on {}\n", to_string(each)); }
    std::fflush(stdout);
    io.run();
    return 0;
}

}  // namespace rpcping
