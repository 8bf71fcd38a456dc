#include "server/src/entrance.hpp"

#include "transport/src/rdma_channel.hpp"
#include "transport/src/tcp_listener.hpp"
#include "transport/tcp/tcp_channel.hpp"

namespace rpcrdma::detail {
namespace {

class rdma_entrance final : public entrance {
public:
    rdma_entrance(transport kind, std::unique_ptr<listener> bound) noexcept
        : kind_{kind}, listener_{std::move(bound)} {}

    [[nodiscard]] socket_address bound() const override { return listener_->bound(); }
    void start(loop& home, dealer deal, std::function<void(std::error_code)> on_trouble) override {
        const auto on_offer = [kind = kind_, deal](std::shared_ptr<offer> client) {
            deal([kind, client = std::move(client)](channel_context& context, channel::observer& events) {
                return accept_rdma(context, events, kind, *client);
            });
        };
        listener_->start(home, on_offer, std::move(on_trouble));
    }

private:
    transport kind_;
    std::unique_ptr<listener> listener_;
};

class tcp_entrance final : public entrance {
public:
    explicit tcp_entrance(tcp_socket listening) noexcept : listener_{std::move(listening)} {}

    [[nodiscard]] socket_address bound() const override { return listener_.bound(); }
    void start(loop& home, dealer deal, std::function<void(std::error_code)> on_trouble) override {
        const auto on_client = [deal](tcp_socket socket) {
            deal([client = std::make_shared<tcp_socket>(std::move(socket))](channel_context& context,
                                                                            channel::observer& events) {
                return accept_tcp(context, events, std::move(*client));
            });
        };
        listener_.start(home, on_client, std::move(on_trouble));
    }

private:
    tcp_listener listener_;
};

}  // namespace

result<std::unique_ptr<entrance>> open_entrance(transport kind, const providers& devices, const socket_address& local) {
    if (kind == transport::tcp) {
        auto listening = tcp_socket::listen(local);
        if (!listening) { return listening.error(); }
        return std::make_unique<tcp_entrance>(std::move(*listening));
    }
    if (devices.leaves_out(kind)) { return errc::verbs_left_out; }
    auto bound = devices.of(kind).listen(local);
    if (!bound) { return bound.error(); }
    return std::make_unique<rdma_entrance>(kind, std::move(*bound));
}

}  // namespace rpcrdma::detail
