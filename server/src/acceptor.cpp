#include "server/src/acceptor.hpp"

#include "server/src/proxy_greeter.hpp"
#include "transport/net/tcp_listener.hpp"
#include "transport/rdma/rdma_channel.hpp"
#include "transport/tcp/tcp_channel.hpp"

namespace rpcrdma::detail {
namespace {

class rdma_acceptor final : public acceptor {
public:
    rdma_acceptor(transport kind, std::unique_ptr<listener> bound) noexcept
        : kind_{kind}, listener_{std::move(bound)} {}

    [[nodiscard]] socket_address bound() const override { return listener_->bound(); }
    void start(loop& event_loop, dispatcher dispatch, std::function<void(std::error_code)> on_error) override {
        const auto on_connect_request = [kind = kind_, dispatch](std::shared_ptr<connect_request> client) {
            const socket_address remote = client->remote();
            dispatch(remote, [kind, client = std::move(client)](channel_context& context, const server_side& serving,
                                                                channel::observer& events) {
                return accept_rdma(context, events, kind, *client, serving);
            });
        };
        listener_->start(event_loop, on_connect_request, std::move(on_error));
    }

private:
    transport kind_;
    std::unique_ptr<listener> listener_;
};

class tcp_acceptor final : public acceptor {
public:
    tcp_acceptor(tcp_socket listening, std::shared_ptr<const server_state> server) noexcept
        : server_{std::move(server)}, listener_{std::move(listening)} {}

    [[nodiscard]] socket_address bound() const override { return listener_.bound(); }
    void start(loop& event_loop, dispatcher dispatch, std::function<void(std::error_code)> on_error) override {
        const auto on_client = [dispatch](tcp_socket socket) {
            const socket_address remote = socket.remote();
            dispatch(remote, [client = std::make_shared<tcp_socket>(std::move(socket))](
                                 channel_context& context, const server_side& serving, channel::observer& events) {
                return accept_tcp(context, events, std::move(*client), serving.charged);
            });
        };
        if (!server_->options.is_proxy) {
            listener_.start(event_loop, on_client, std::move(on_error));
            return;
        }
        greeter_.emplace(event_loop, server_->options, on_client);
        listener_.start(
            event_loop, [this](tcp_socket socket) { greeter_->add(std::move(socket)); }, std::move(on_error));
    }

private:
    std::shared_ptr<const server_state> server_;
    std::optional<proxy_greeter> greeter_;
    tcp_listener listener_;
};

result<std::unique_ptr<acceptor>> acceptor_of(result<tcp_socket> listening,
                                              std::shared_ptr<const server_state> server) {
    if (!listening) { return listening.error(); }
    listening->set_traffic_class(server->options.connection.fabric.traffic_class);
    return std::make_unique<tcp_acceptor>(std::move(*listening), std::move(server));
}

result<std::unique_ptr<acceptor>> acceptor_of(result<std::unique_ptr<listener>> bound, transport kind) {
    if (!bound) { return bound.error(); }
    return std::make_unique<rdma_acceptor>(kind, std::move(*bound));
}

}  // namespace

result<std::unique_ptr<acceptor>> open_acceptor(transport kind, const providers& devices, const socket_address& local,
                                                std::shared_ptr<const server_state> server) {
    if (kind == transport::tcp) { return acceptor_of(tcp_socket::listen(local), std::move(server)); }
    if (devices.leaves_out(kind)) { return errc::verbs_left_out; }
    return acceptor_of(devices.of(kind).listen(local), kind);
}

result<std::unique_ptr<acceptor>> adopt_acceptor(transport kind, const providers& devices, int descriptor,
                                                 std::shared_ptr<const server_state> server) {
    if (kind == transport::tcp) { return acceptor_of(tcp_socket::adopt_listener(descriptor), std::move(server)); }
    if (devices.leaves_out(kind)) { return errc::verbs_left_out; }
    return acceptor_of(devices.of(kind).listen_on(descriptor), kind);
}

}  // namespace rpcrdma::detail
