#include "transport/net/tcp_listener.hpp"
#include "transport/provider/iwarp/connection.hpp"
#include "transport/provider/iwarp/rejection.hpp"

#include <atomic>
#include <thread>

namespace rpcrdma::detail {
namespace iwarp {
namespace {

/// Where an offer that is refused at once, on its listener's thread, leaves its client to wait for its Request.
struct doorstep {
    std::atomic<std::thread::id> offering_thread;
    tcp_socket refused;
};

class socket_connect_request final : public connect_request {
public:
    socket_connect_request(tcp_socket client, bool crc, std::shared_ptr<doorstep> door) noexcept
        : client_{std::move(client)}, crc_{crc}, door_{std::move(door)} {}
    socket_connect_request(const socket_connect_request&) = delete;
    socket_connect_request& operator=(const socket_connect_request&) = delete;
    ~socket_connect_request() override {
        if (!client_.is_open()) { return; }
        if (door_->offering_thread == std::this_thread::get_id()) {
            door_->refused = std::move(client_);
        } else {
            reject_unread(client_);
        }
    }

    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, std::move(client_), side::responder, crc_);
    }

private:
    tcp_socket client_;
    bool crc_;
    std::shared_ptr<doorstep> door_;
};

class socket_listener final : public listener {
public:
    socket_listener(tcp_socket listening, bool crc) noexcept : acceptor_{std::move(listening)}, crc_{crc} {}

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
        const auto door = std::make_shared<doorstep>();
        door->offering_thread = std::this_thread::get_id();
        on_connect_request_(std::make_unique<socket_connect_request>(std::move(client), crc_, door));
        door->offering_thread = std::thread::id{};
        if (door->refused.is_open()) { rejections_->add(std::move(door->refused)); }
    }

    tcp_listener acceptor_;
    bool crc_;
    std::function<void(std::unique_ptr<connect_request>)> on_connect_request_;
    std::optional<rejection_queue> rejections_;
};

class socket_provider final : public provider {
public:
    explicit socket_provider(bool crc) noexcept : crc_{crc} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& event_loop, const socket_address& server,
                                                      queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, tcp_socket::connect(server), side::initiator, crc_);
    }
    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        auto listening = tcp_socket::listen(local);
        if (!listening) { return listening.error(); }
        return std::make_unique<socket_listener>(std::move(*listening), crc_);
    }

private:
    bool crc_;
};

}  // namespace
}  // namespace iwarp

std::unique_ptr<provider> make_iwarp_provider(const connection_options& options) {
    return std::make_unique<iwarp::socket_provider>(options.crc);
}

}  // namespace rpcrdma::detail
