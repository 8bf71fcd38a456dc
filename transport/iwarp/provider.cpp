#include "transport/iwarp/connection.hpp"
#include "transport/iwarp/rejection.hpp"
#include "transport/src/tcp_listener.hpp"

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

class socket_offer final : public offer {
public:
    socket_offer(tcp_socket client, bool crc, std::shared_ptr<doorstep> door) noexcept
        : client_{std::move(client)}, crc_{crc}, door_{std::move(door)} {}
    socket_offer(const socket_offer&) = delete;
    socket_offer& operator=(const socket_offer&) = delete;
    ~socket_offer() override {
        if (!client_.is_open()) { return; }
        if (door_->offering_thread == std::this_thread::get_id()) {
            door_->refused = std::move(client_);
        } else {
            reject_unread(client_);
        }
    }

    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& home, queue_pair::observer& events) override {
        return std::make_unique<connection>(home, events, std::move(client_), side::responder, crc_);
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
    void start(loop& home, std::function<void(std::unique_ptr<offer>)> on_offer,
               std::function<void(std::error_code)> on_trouble) override {
        rejections_.emplace(home);
        on_offer_ = std::move(on_offer);
        acceptor_.start(home, [this](tcp_socket client) { make_offer(std::move(client)); }, std::move(on_trouble));
    }

private:
    void make_offer(tcp_socket client) {
        const auto door = std::make_shared<doorstep>();
        door->offering_thread = std::this_thread::get_id();
        on_offer_(std::make_unique<socket_offer>(std::move(client), crc_, door));
        door->offering_thread = std::thread::id{};
        if (door->refused.is_open()) { rejections_->add(std::move(door->refused)); }
    }

    tcp_listener acceptor_;
    bool crc_;
    std::function<void(std::unique_ptr<offer>)> on_offer_;
    std::optional<rejection_queue> rejections_;
};

class socket_provider final : public provider {
public:
    explicit socket_provider(bool crc) noexcept : crc_{crc} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& home, const socket_address& server,
                                                      queue_pair::observer& events) override {
        return std::make_unique<connection>(home, events, tcp_socket::connect(server), side::initiator, crc_);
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
