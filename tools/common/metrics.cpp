#include "metrics.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/core.h>

#include <thread>

namespace tools {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using response = http::response<http::string_body>;

constexpr int max_clients = 16;
constexpr std::size_t max_request_bytes = 8192;
constexpr std::chrono::seconds time_for_a_client{5};
/// After a failure to accept, such as a lack of descriptors.
constexpr std::chrono::milliseconds pause{100};

response page(http::status status, const char* type, std::string text) {
    constexpr unsigned http_1_1 = 11;
    response made{status, http_1_1, std::move(text)};
    made.set(http::field::content_type, type);
    made.keep_alive(false);
    made.prepare_payload();
    return made;
}

tcp::acceptor bind(asio::io_context& io, const rpcrdma::address& local) try {
    const auto found = tcp::resolver{io}.resolve(local.host, std::to_string(local.port), tcp::resolver::passive);
    return {io, found.begin()->endpoint()};
} catch (const boost::system::system_error& failure) {
    throw std::runtime_error{fmt::format("cannot listen on port {} of {}: {} (see --metrics)", local.port, local.host,
                                         failure.code().message())};
}

}  // namespace

class metrics_server::parts {
public:
    parts(const rpcrdma::address& local, std::function<rpcrdma::snapshot()> take)
        : take_{std::move(take)}, acceptor_{bind(io_, local)}, bound_{acceptor_.local_endpoint()} {
        asio::co_spawn(io_, accept(), asio::detached);
        thread_ = std::jthread{[this] { io_.run(); }};
    }
    parts(const parts&) = delete;
    parts& operator=(const parts&) = delete;
    ~parts() { io_.stop(); }

    [[nodiscard]] const tcp::endpoint& bound() const noexcept { return bound_; }

private:
    /// Clients beyond the limit wait in the kernel's queue.
    asio::awaitable<void> accept() {
        for (asio::steady_timer timer{io_};;) {
            tcp::socket client{io_};
            boost::system::error_code error;
            if (clients_ < max_clients) {
                co_await acceptor_.async_accept(client, asio::redirect_error(asio::use_awaitable, error));
            }
            if (client.is_open()) {
                ++clients_;
                asio::co_spawn(io_, serve(std::move(client)), [this](const std::exception_ptr&) { --clients_; });
            } else {
                timer.expires_after(pause);
                co_await timer.async_wait(asio::use_awaitable);
            }
        }
    }

    asio::awaitable<void> serve(tcp::socket client) {
        boost::beast::tcp_stream stream{std::move(client)};
        stream.expires_after(time_for_a_client);
        boost::beast::flat_buffer buffer{max_request_bytes};
        http::request<http::empty_body> asked;
        co_await http::async_read(stream, buffer, asked, asio::use_awaitable);
        const response given = answer(asked);
        co_await http::async_write(stream, given, asio::use_awaitable);
    }

    [[nodiscard]] response answer(const http::request<http::empty_body>& asked) const {
        const std::string_view target = asked.target();
        const std::string_view path = target.substr(0, target.find('?'));
        if (asked.method() != http::verb::get) {
            response refusal = page(http::status::method_not_allowed, "text/plain", "Only GET is served.\n");
            refusal.set(http::field::allow, "GET");
            return refusal;
        }
        if (path == "/json") { return page(http::status::ok, "application/json", to_json(take_()) + '\n'); }
        if (path != "/metrics" && path != "/metrics/connections") {
            return page(http::status::not_found, "text/plain", "There are /metrics, /metrics/connections and /json.\n");
        }
        rpcrdma::snapshot seen = take_();
        if (path == "/metrics") { seen.connections.clear(); }
        return page(http::status::ok, "text/plain; version=0.0.4", to_prometheus(seen));
    }

    std::function<rpcrdma::snapshot()> take_;
    int clients_ = 0;
    asio::io_context io_{1};
    tcp::acceptor acceptor_;
    tcp::endpoint bound_;
    std::jthread thread_;
};

metrics_server::metrics_server(const rpcrdma::address& local, std::function<rpcrdma::snapshot()> take)
    : parts_{std::make_unique<parts>(local, std::move(take))} {
    const tcp::endpoint& bound = parts_->bound();
    const std::string host = bound.address().to_string();
    url_ = fmt::format("http://{}:{}/metrics", bound.address().is_v6() ? '[' + host + ']' : host, bound.port());
}

metrics_server::~metrics_server() = default;

}  // namespace tools
