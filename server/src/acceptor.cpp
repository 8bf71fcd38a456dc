#include "server/src/acceptor.hpp"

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
    explicit tcp_acceptor(tcp_socket listening) noexcept : listener_{std::move(listening)} {}

    [[nodiscard]] socket_address bound() const override { return listener_.bound(); }
    void start(loop& event_loop, dispatcher dispatch, std::function<void(std::error_code)> on_error) override {
        const auto on_client = [dispatch](tcp_socket socket) {
            const socket_address remote = socket.remote();
            dispatch(remote, [client = std::make_shared<tcp_socket>(std::move(socket))](
                                 channel_context& context, const server_side& serving, channel::observer& events) {
                return accept_tcp(context, events, std::move(*client), serving.charged);
            });
        };
        listener_.start(event_loop, on_client, std::move(on_error));
    }

private:
    tcp_listener listener_;
};

}  // namespace

result<std::unique_ptr<acceptor>> open_acceptor(transport kind, const providers& devices, const socket_address& local) {
    if (kind == transport::tcp) {
        auto listening = tcp_socket::listen(local);
        if (!listening) { return listening.error(); }
        return std::make_unique<tcp_acceptor>(std::move(*listening));
    }
    if (devices.leaves_out(kind)) { return errc::verbs_left_out; }
    auto bound = devices.of(kind).listen(local);
    if (!bound) { return bound.error(); }
    return std::make_unique<rdma_acceptor>(kind, std::move(*bound));
}

}  // namespace rpcrdma::detail
