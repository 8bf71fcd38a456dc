/// The serving command: a thread for each loop, while the main thread runs PING_DELAY's timers and waits for signals.

#include "ping_service.hpp"
#include "settings.hpp"
#include "tools/common/loop_threads.hpp"
#include "tools/common/process.hpp"
#include "tools/common/trouble_log.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/rpcbind.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/core.h>

#include <csignal>

namespace rpcping {
namespace {

namespace asio = boost::asio;

void answer_null(rpcrdma::request call) {
    if (call.procedure() != 0) { return call.fail(rpcrdma::errc::procedure_unavailable); }
    call.reply();
}

}  // namespace

int run_server(const serve_settings& settings) {
    tools::raise_limits();
    asio::io_context io;
    asio::signal_set signals{io, SIGINT, SIGTERM};
    signals.async_wait([&](boost::system::error_code, int) { io.stop(); });
    ping_service service{[&](std::chrono::milliseconds wait, std::function<void()> then) {
        auto timer = std::make_shared<asio::steady_timer>(io, wait);
        timer->async_wait([timer, then = std::move(then)](boost::system::error_code) { then(); });
    }};

    tools::loop_threads loops{settings.threads};
    rpcrdma::server_options options{.connection = settings.connection};
    options.connection.log = tools::trouble_log("rpcping");

    rpcrdma::server server{loops.executors(), options};
    server.serve(ping::program, ping::version, std::ref(service));
    server.serve(rpcrdma::nfs3::program, 3, answer_null);
    server.serve(rpcrdma::nfs3::program, 4, answer_null);
    const auto bound = server.try_listen(settings.local);
    if (!bound) {
        fmt::print(stderr, "rpcping: {}: listen: {}\n", to_string(settings.local), bound.error().message());
        return exit_failed;
    }
    rpcrdma::rpcbind_registration registration;
    for (const rpcrdma::address& each : *bound) {
        if (const auto error =
                settings.rpcbind ? registration.add(ping::program, ping::version, each) : std::error_code{}) {
            fmt::print(stderr, "rpcping: not registered: {}\n", error.message());
        }
        fmt::print("listening on {}\n", to_string(each));
    }
    std::fflush(stdout);
    io.run();
    return 0;
}

}  // namespace rpcping
