#include "server/src/proxy_greeter.hpp"

#include "transport/net/proxy_header.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {

void proxy_greeter::add(tcp_socket client) {
    bool is_proxy = false;
    run_callback(options_.connection.log, "is_proxy",
                 [&] { is_proxy = options_.is_proxy(client.remote().as(transport::tcp)); });
    if (!is_proxy) {
        on_client_(std::move(client));
        return;
    }
    std::list<greeting> made;
    made.push_back({std::move(client)});
    const auto at = made.begin();
    at->deadline = loop_.make_timer([this, at] { advance(at, true); });
    at->deadline->set(loop_.now() + options_.connection.connect_timeout);
    at->watching = loop_.make_watch(at->socket.descriptor(), [this, at](readiness) { advance(at, false); });
    at->watching->wait(readiness::readable);
    if (waiting_.size() == max_waiting) { waiting_.pop_front(); }
    waiting_.splice(waiting_.end(), made);
}

/// A connection that stays silent is closed, since we cannot tell whose it is.
void proxy_greeter::advance(place at, bool is_late) noexcept {
    bool waits = false;
    const std::error_code error = catching([&]() -> std::error_code {
        const result<progress> header = read_header(*at);
        if (!header) { return header.error(); }
        if (*header == progress::done) {
            at->watching.reset();
            on_client_(std::move(at->socket));
            return {};
        }
        if (is_late) { return at->header.empty() ? errc::peer_closed : errc::bad_proxy_header; }
        at->watching->wait(readiness::readable);
        waits = true;
        return {};
    });
    if (waits) { return; }
    if (error && error != errc::peer_closed) {
        static_cast<void>(catching([&] {
            log(options_.connection.log, log_level::warning, "turned away a connection from the proxy {}: {}",
                at->socket.remote().host(), error);
            return std::error_code{};
        }));
    }
    waiting_.erase(at);
}

/// This reads nothing beyond the header.
result<proxy_greeter::progress> proxy_greeter::read_header(greeting& from) {
    std::vector<std::byte>& header = from.header;
    if (header.empty()) {
        const result<std::optional<std::byte>> first = from.socket.peek();
        if (!first) { return first.error(); }
        if (!first->has_value()) { return progress::partial; }
        if (*first != proxy_header::first_byte) { return progress::done; }
    }
    for (;;) {
        const std::size_t had = header.size();
        const std::optional<std::size_t> size =
            had < proxy_header::start_bytes
                ? proxy_header::start_bytes
                : proxy_header::size_of(std::span{header}.first<proxy_header::start_bytes>());
        if (!size) { return errc::bad_proxy_header; }
        if (had == *size) { break; }
        header.resize(*size);
        const result<std::size_t> got = from.socket.read(std::span{header}.subspan(had));
        if (!got) { return errc::bad_proxy_header; }
        header.resize(had + *got);
        if (*got == 0) { return progress::partial; }
    }
    const result<socket_address> client = proxy_header::decode(header);
    if (!client) { return client.error(); }
    if (client->size() > 0) { from.socket.set_remote(*client); }
    return progress::done;
}

}  // namespace rpcrdma::detail
