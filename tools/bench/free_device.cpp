#include "free_device.hpp"

#include "transport/src/fifo.hpp"

#include <cstring>

namespace bench {
namespace {

using namespace rpcrdma;
using namespace rpcrdma::detail;

using doorway = std::function<void(std::unique_ptr<offer>)>;

class free_pair final : public queue_pair {
public:
    /// A client has a `door`, and a server a `peer`.
    free_pair(loop& home, observer& events, const doorway* door, free_pair* peer)
        : home_{home}, events_{events}, door_{door}, peer_{peer} {
        if (peer != nullptr) { peer->peer_ = this; }
        home.yield_to(resolved_);
    }

    [[nodiscard]] const abilities& device() const noexcept override { return able_; }
    [[nodiscard]] const link_state& link() const noexcept override { return link_; }
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override {
        return peer_->private_data_;
    }
    [[nodiscard]] result<queue_sizes> create_queues(const queue_sizes& wanted) override { return wanted; }
    [[nodiscard]] std::error_code establish(std::span<const std::byte> private_data) override;

    [[nodiscard]] run_limits limits() const noexcept override { return {}; }
    [[nodiscard]] result<exposure> expose(cursor run, remote_access /*access*/, std::uint32_t /*xid*/) override {
        return exposure{.length = run.remaining()};
    }
    [[nodiscard]] std::error_code release(const exposure& /*exposed*/) noexcept override { return {}; }
    [[nodiscard]] result<std::uint32_t> pin(const xdr::bytes& /*memory*/, local_use /*use*/) override { return 0U; }

    [[nodiscard]] std::error_code post(std::span<const work_request> chain) override {
        for (const work_request& work : chain) {
            const receive_request into = peer_->receives_.pop();
            std::memcpy(into.buffer.data, work.pieces[0].data, work.pieces[0].length);
            peer_->done_.add().set_received(into.id, work.pieces[0].length);
            if (work.signaled) { done_.push({completion::queue::send, work.ticket, 0, {}}); }
        }
        peer_->wake();
        wake();
        return {};
    }
    [[nodiscard]] std::error_code post_receives(std::span<const receive_request> batch) override {
        for (const receive_request& each : batch) { receives_.push(each); }
        return {};
    }
    [[nodiscard]] std::size_t poll(std::span<completion> out) override { return done_.pop_into(out); }
    void arm() override {
        armed_ = true;
        wake();
    }
    void disarm() noexcept override { armed_ = false; }
    void close() noexcept override {}

private:
    void wake() noexcept {
        if (!done_.empty() && std::exchange(armed_, false)) { home_.yield_to(ready_); }
    }

    loop& home_;
    observer& events_;
    const doorway* door_;
    free_pair* peer_;
    abilities able_{.device = "free", .max_queue_depth = 1U << 20U, .max_completions = 1U << 21U};
    link_state link_;
    std::vector<std::byte> private_data_;
    fifo<receive_request> receives_;
    fifo<completion> done_;
    bool armed_ = false;
    task resolved_{[this] { events_.on_resolved(); }};
    task established_{[this] { events_.on_established(); }};
    task ready_{[this] { events_.on_ready(); }};
};

class free_offer final : public offer {
public:
    explicit free_offer(free_pair& client) noexcept : client_{client} {}

    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& home, queue_pair::observer& events) override {
        return std::make_unique<free_pair>(home, events, nullptr, &client_);
    }

private:
    free_pair& client_;
};

std::error_code free_pair::establish(std::span<const std::byte> private_data) {
    private_data_.assign(private_data.begin(), private_data.end());
    if (door_ != nullptr) {
        (*door_)(std::make_unique<free_offer>(*this));
    } else {
        home_.yield_to(established_);
        home_.yield_to(peer_->established_);
    }
    return {};
}

class free_listener final : public listener {
public:
    free_listener(doorway& door, const socket_address& local) noexcept : door_{door}, local_{local} {}

    [[nodiscard]] socket_address bound() const override { return local_; }
    void start(loop& /*home*/, doorway on_offer, std::function<void(std::error_code)> /*on_trouble*/) override {
        door_ = std::move(on_offer);
    }

private:
    doorway& door_;
    socket_address local_;
};

class free_device final : public provider {
public:
    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& home, const socket_address& /*server*/,
                                                      queue_pair::observer& events) override {
        return std::make_unique<free_pair>(home, events, &door_, nullptr);
    }
    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        return std::make_unique<free_listener>(door_, local);
    }

private:
    doorway door_;
};

}  // namespace

std::shared_ptr<provider> make_free_device() { return std::make_shared<free_device>(); }

}  // namespace bench
