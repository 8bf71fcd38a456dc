#include "transport/net/tcp_listener.hpp"
#include "transport/provider/iwarp/connection.hpp"
#include "transport/provider/iwarp/rejection.hpp"

#include <atomic>
#include <thread>

namespace rpcrdma::detail {
namespace iwarp {
namespace {

/// A connect request that is destroyed at once, inside the listener's callback, leaves its socket here. The listener
/// then waits for the client's MPA Request before it rejects the client.
struct refusal_slot {
    std::atomic<std::thread::id> callback_thread;
    tcp_socket refused;
};

class socket_connect_request final : public connect_request {
public:
    socket_connect_request(tcp_socket client, const socket_options& options,
                           std::shared_ptr<refusal_slot> slot) noexcept
        : client_{std::move(client)}, options_{options}, slot_{std::move(slot)} {}
    socket_connect_request(const socket_connect_request&) = delete;
    socket_connect_request& operator=(const socket_connect_request&) = delete;
    ~socket_connect_request() override {
        if (!client_.is_open()) { return; }
        if (slot_->callback_thread == std::this_thread::get_id()) {
            slot_->refused = std::move(client_);
        } else {
            reject_unread(client_);
        }
    }

    [[nodiscard]] socket_address remote() const override { return client_.remote(); }
    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, std::move(client_), side::responder, options_);
    }

private:
    tcp_socket client_;
    socket_options options_;
    std::shared_ptr<refusal_slot> slot_;
};

class socket_listener final : public listener {
public:
    socket_listener(tcp_socket listening, const socket_options& options) noexcept
        : acceptor_{std::move(listening)}, options_{options} {}

    [[nodiscard]] socket_address bound() const override { return acceptor_.bound(); }
    void start(loop& event_loop, std::function<void(std::unique_ptr<connect_request>)> on_connect_request,
               std::function<void(std::error_code)> on_trouble) override {
        rejections_.emplace(event_loop);
        on_connect_request_ = std::move(on_connect_request);
        acceptor_.start(
            event_loop, [this](tcp_socket client) { make_connect_request(std::move(client)); }, std::move(on_trouble));
    }

private:
    void make_connect_request(tcp_socket client) {
        const auto slot = std::make_shared<refusal_slot>();
        slot->callback_thread = std::this_thread::get_id();
        on_connect_request_(std::make_unique<socket_connect_request>(std::move(client), options_, slot));
        slot->callback_thread = std::thread::id{};
        if (slot->refused.is_open()) { rejections_->add(std::move(slot->refused)); }
    }

    tcp_listener acceptor_;
    socket_options options_;
    std::function<void(std::unique_ptr<connect_request>)> on_connect_request_;
    std::optional<rejection_queue> rejections_;
};

class socket_provider final : public provider {
public:
    explicit socket_provider(const socket_options& options) noexcept : options_{options} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& event_loop, const rail& ends,
                                                      queue_pair::observer& events) override {
        const tcp_origin from{.source = ends.source, .traffic_class = options_.fabric.traffic_class};
        return std::make_unique<connection>(event_loop, events, tcp_socket::connect(ends.server, from), side::initiator,
                                            options_);
    }
    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        return listener_of(tcp_socket::listen(local));
    }
    [[nodiscard]] result<std::unique_ptr<listener>> listen_on(int descriptor) override {
        return listener_of(tcp_socket::adopt_listener(descriptor));
    }

private:
    [[nodiscard]] result<std::unique_ptr<listener>> listener_of(result<tcp_socket> listening) const {
        if (!listening) { return listening.error(); }
        listening->set_traffic_class(options_.fabric.traffic_class);
        return std::make_unique<socket_listener>(std::move(*listening), options_);
    }

    socket_options options_;
};

}  // namespace
}  // namespace iwarp

std::unique_ptr<provider> make_iwarp_provider(const connection_options& options) {
    return std::make_unique<iwarp::socket_provider>(
        iwarp::socket_options{options.crc, options.stall_timeout, options.fabric});
}

}  // namespace rpcrdma::detail
