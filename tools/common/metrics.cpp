#include "metrics.hpp"

#include "tools/common/json.hpp"
#include "tools/common/threads.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <fmt/core.h>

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
    const bool lacks_descriptors = failure.code() == boost::system::errc::too_many_files_open;
    throw std::runtime_error{fmt::format("cannot listen on port {} of {}: {} ({})", local.port, local.host,
                                         failure.code().message(),
                                         lacks_descriptors ? "raise `ulimit -n`" : "see --metrics")};
}

std::string json_of(const rpcrdma::snapshot& seen, const std::vector<own_counter>& own) {
    boost::json::value whole = parse_json(to_json(seen));
    boost::json::object& program = whole.as_object()["program"].emplace_object();
    for (const own_counter& each : own) { program[each.name] = each.value; }
    return json_text(whole) + '\n';
}

std::string prometheus_of(const rpcrdma::snapshot& seen, const std::vector<own_counter>& own) {
    std::string text = to_prometheus(seen);
    for (const own_counter& each : own) {
        text += fmt::format("# HELP {0} {1}.\n# TYPE {0} counter\n{0} {2}\n",
                            fmt::format("rpcrdma_{}_total", each.name), each.help, each.value);
    }
    return text;
}

/// One client's request and its answer. It counts itself for as long as a handler holds it.
struct exchange {
    exchange(tcp::socket client, int& count) : stream{std::move(client)}, clients{count} { ++clients; }
    exchange(const exchange&) = delete;
    exchange& operator=(const exchange&) = delete;
    ~exchange() { --clients; }

    boost::beast::tcp_stream stream;
    int& clients;
    boost::beast::flat_buffer buffer{max_request_bytes};
    http::request<http::empty_body> asked;
    response given;
};

}  // namespace

/// It uses callbacks, because Asio allocates in a destructor when it unwinds a coroutine, and memory may be short.
class metrics_server::parts {
public:
    parts(const rpcrdma::address& local, snapshot_source take, counter_source take_own)
        : take_{std::move(take)},
          take_own_{std::move(take_own)},
          acceptor_{bind(io_, local)},
          bound_{acceptor_.local_endpoint()},
          thread_{start_thread([this] { run(); })} {}
    parts(const parts&) = delete;
    parts& operator=(const parts&) = delete;
    ~parts() { io_.stop(); }

    [[nodiscard]] const tcp::endpoint& bound() const noexcept { return bound_; }

private:
    void run() noexcept {
        while (!io_.stopped()) {
            try {
                if (!accepting_) { accept(); }
                io_.run();
            } catch (const std::exception&) { std::this_thread::sleep_for(pause); }
        }
    }

    /// Clients beyond the limit wait in the kernel's queue.
    void accept() {
        if (clients_ >= max_clients) {
            accept_later();
            return;
        }
        acceptor_.async_accept([this](boost::system::error_code error, tcp::socket client) {
            accepting_ = false;
            if (error) {
                accept_later();
                return;
            }
            serve(std::make_shared<exchange>(std::move(client), clients_));
            accept();
        });
        accepting_ = true;
    }

    void accept_later() {
        timer_.expires_after(pause);
        timer_.async_wait([this](boost::system::error_code) {
            accepting_ = false;
            accept();
        });
        accepting_ = true;
    }

    void serve(const std::shared_ptr<exchange>& client) {
        client->stream.expires_after(time_for_a_client);
        http::async_read(client->stream, client->buffer, client->asked,
                         [this, client](boost::system::error_code error, std::size_t /*bytes*/) {
                             if (!error) { reply(client); }
                         });
    }

    void reply(const std::shared_ptr<exchange>& client) const {
        try {
            client->given = answer(client->asked);
        } catch (const std::runtime_error& failure) {
            client->given = page(http::status::service_unavailable, "text/plain", fmt::format("{}\n", failure.what()));
        }
        // Content-Length stays that of the page (RFC 9110, section 9.3.2).
        if (client->asked.method() == http::verb::head) { client->given.body().clear(); }
        http::async_write(client->stream, client->given, [client](boost::system::error_code, std::size_t) {});
    }

    [[nodiscard]] response answer(const http::request<http::empty_body>& asked) const {
        const std::string_view target = asked.target();
        const std::string_view path = target.substr(0, target.find('?'));
        if (asked.method() != http::verb::get && asked.method() != http::verb::head) {
            response refusal = page(http::status::method_not_allowed, "text/plain", "Only GET and HEAD are served.\n");
            refusal.set(http::field::allow, "GET, HEAD");
            return refusal;
        }
        if (path != "/json" && path != "/metrics" && path != "/metrics/connections") {
            return page(http::status::not_found, "text/plain", "There are /metrics, /metrics/connections and /json.\n");
        }
        rpcrdma::snapshot seen = take_();
        const std::vector<own_counter> own = take_own_ ? take_own_() : std::vector<own_counter>{};
        if (path == "/json") { return page(http::status::ok, "application/json", json_of(seen, own)); }
        if (path == "/metrics") { seen.connections.clear(); }
        return page(http::status::ok, "text/plain; version=0.0.4", prometheus_of(seen, own));
    }

    snapshot_source take_;
    counter_source take_own_;
    int clients_ = 0;
    /// Whether an accept, or the pause before one, is pending. An exception can leave neither.
    bool accepting_ = false;
    asio::io_context io_{1};
    asio::steady_timer timer_{io_};
    tcp::acceptor acceptor_;
    tcp::endpoint bound_;
    std::jthread thread_;
};

metrics_server::metrics_server(const rpcrdma::address& local, snapshot_source take, counter_source take_own)
    : parts_{std::make_unique<parts>(local, std::move(take), std::move(take_own))} {
    const tcp::endpoint& bound = parts_->bound();
    const std::string host = bound.address().to_string();
    url_ = fmt::format("http://{}:{}/metrics", bound.address().is_v6() ? '[' + host + ']' : host, bound.port());
}

metrics_server::~metrics_server() = default;

}  // namespace tools
