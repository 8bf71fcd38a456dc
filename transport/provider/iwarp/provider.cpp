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
    socket_connect_request(tcp_socket client, bool crc, std::shared_ptr<refusal_slot> slot) noexcept
        : client_{std::move(client)}, crc_{crc}, slot_{std::move(slot)} {}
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

    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, std::move(client_), side::responder, crc_);
    }

private:
    tcp_socket client_;
    bool crc_;
    std::shared_ptr<refusal_slot> slot_;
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
        const auto slot = std::make_shared<refusal_slot>();
        slot->callback_thread = std::this_thread::get_id();
        on_connect_request_(std::make_unique<socket_connect_request>(std::move(client), crc_, slot));
        slot->callback_thread = std::thread::id{};
        if (slot->refused.is_open()) { rejections_->add(std::move(slot->refused)); }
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
