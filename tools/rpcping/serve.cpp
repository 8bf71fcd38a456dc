/// The serving command: a thread for each loop and one for PING_DELAY's timers, while the main thread awaits the end.

#include "ping_service.hpp"
#include "settings.hpp"
#include "tools/common/loop_threads.hpp"
#include "tools/common/process.hpp"
#include "tools/common/serving.hpp"
#include "tools/common/trouble_log.hpp"

#include <rpcrdma/nfs3.hpp>
#include <rpcrdma/rpcbind.hpp>
#include <rpcrdma/server.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fmt/core.h>

namespace rpcping {
namespace {

namespace asio = boost::asio;

/// Runs functions later, on a thread of its own. Those that still wait when it ends are destroyed.
class delays {
public:
    explicit delays(const rpcrdma::log_sink& log) : loop_{1, log} {}
    delays(const delays&) = delete;
    delays& operator=(const delays&) = delete;
    ~delays() { loop_.stop(); }

    void add(std::chrono::milliseconds wait, std::function<void()> then) {
        auto timer = std::make_shared<asio::steady_timer>(executor_, wait);
        timer->async_wait([timer, then = std::move(then)](boost::system::error_code) { then(); });
    }

private:
    tools::loop_threads loop_;
    asio::any_io_executor executor_ = loop_.executors().front();
    /// Makes Asio take the loop's descriptors now, and not at the first call.
    asio::steady_timer first_{executor_};
};

void answer_null(rpcrdma::request call) {
    if (call.procedure() == 0) {
        call.reply();
    } else {
        call.fail(rpcrdma::errc::procedure_unavailable);
    }
}

}  // namespace

int run_server(const serve_settings& settings) {
    tools::prepare_to_serve(settings.limits.shutdown_timeout);
    rpcrdma::connection_options connection = settings.connection;
    connection.log = tools::trouble_log("rpcping");
    rpcrdma::server_options options = tools::options_of(connection, settings.limits, settings.allowed);
    options.security = settings.security;
    delays waiting{connection.log};
    ping_service service{std::bind_front(&delays::add, &waiting)};
    tools::loop_threads loops{settings.threads, connection.log};
    rpcrdma::server server{loops.executors(), options};
    server.serve(ping::program, ping::version, std::ref(service));
    server.serve(rpcrdma::nfs3::program, 3, answer_null);
    server.serve(rpcrdma::nfs3::program, 4, answer_null);
    const auto bound = tools::try_listen(server, settings.local);
    if (!bound) { throw std::system_error{bound.error(), to_string(settings.local) + ": listen"}; }
    tools::require_all_inherited_taken();
    rpcrdma::rpcbind_registration registration;
    std::string announcement;
    for (const rpcrdma::address& each : *bound) {
        if (const auto error =
                settings.rpcbind ? registration.add(ping::program, ping::version, each) : std::error_code{}) {
            tools::complain("rpcping", "not registered: " + error.message());
        }
        announcement += fmt::format("listening on {}\n", to_string(each));
    }
    tools::announce(announcement);

    tools::wait_for_ending();
    tools::shut_down(server, settings.limits, connection.log);
    return 0;
}

}  // namespace rpcping
