#include "free_device.hpp"

#include "transport/support/fifo.hpp"

#include <cstring>

namespace bench {
namespace {

using namespace rpcrdma;
using namespace rpcrdma::detail;

using on_request = std::function<void(std::unique_ptr<connect_request>)>;

class free_pair final : public queue_pair {
public:
    /// A client has a `listening`, and a server a `peer`.
    free_pair(loop& event_loop, observer& events, const on_request* listening, free_pair* peer)
        : loop_{event_loop}, events_{events}, listener_{listening}, peer_{peer} {
        if (peer != nullptr) { peer->peer_ = this; }
        event_loop.yield_to(resolved_);
    }

    [[nodiscard]] const capabilities& caps() const noexcept override { return caps_; }
    [[nodiscard]] const connection_parameters& parameters() const noexcept override { return link_; }
    [[nodiscard]] std::span<const std::byte> peer_private_data() const noexcept override {
        return peer_->private_data_;
    }
    [[nodiscard]] result<queue_sizes> create_queues(const queue_sizes& wanted) override { return wanted; }
    [[nodiscard]] std::error_code establish(std::span<const std::byte> private_data) override;

    [[nodiscard]] run_limits limits() const noexcept override { return {}; }
    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access /*access*/,
                                                    std::uint32_t /*xid*/) override {
        return remote_mr{.length = run.remaining()};
    }
    [[nodiscard]] std::error_code deregister(const remote_mr& /*exposed*/) noexcept override { return {}; }
    [[nodiscard]] result<std::uint32_t> register_local(const xdr::bytes& /*memory*/, local_use /*use*/) override {
        return 0U;
    }

    [[nodiscard]] std::error_code post(std::span<const work_request> chain) override {
        for (const work_request& work : chain) {
            const receive_request into = peer_->receives_.pop();
            std::memcpy(into.buffer.data, work.sges[0].data, work.sges[0].length);
            peer_->done_.add().set_received(into.id, work.sges[0].length);
            if (work.signaled) { done_.push({completion::queue::send, work.wr_id, 0, {}}); }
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
        if (!done_.empty() && std::exchange(armed_, false)) { loop_.yield_to(ready_); }
    }

    loop& loop_;
    observer& events_;
    const on_request* listener_;
    free_pair* peer_;
    capabilities caps_{.device = "free", .max_queue_depth = 1U << 20U, .max_completions = 1U << 21U};
    connection_parameters link_;
    std::vector<std::byte> private_data_;
    fifo<receive_request> receives_;
    fifo<completion> done_;
    bool armed_ = false;
    task resolved_{[this] { events_.on_resolved(); }};
    task established_{[this] { events_.on_established(); }};
    task ready_{[this] { events_.on_ready(); }};
};

class free_connect_request final : public connect_request {
public:
    explicit free_connect_request(free_pair& client) noexcept : client_{client} {}

    [[nodiscard]] socket_address remote() const override { return {}; }
    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<free_pair>(event_loop, events, nullptr, &client_);
    }

private:
    free_pair& client_;
};

std::error_code free_pair::establish(std::span<const std::byte> private_data) {
    private_data_.assign(private_data.begin(), private_data.end());
    if (listener_ != nullptr) {
        (*listener_)(std::make_unique<free_connect_request>(*this));
    } else {
        loop_.yield_to(established_);
        loop_.yield_to(peer_->established_);
    }
    return {};
}

class free_listener final : public listener {
public:
    free_listener(on_request& listening, const socket_address& local) noexcept : listener_{listening}, local_{local} {}

    [[nodiscard]] socket_address bound() const override { return local_; }
    void start(loop& /*event_loop*/, on_request on_connect_request,
               std::function<void(std::error_code)> /*on_trouble*/) override {
        listener_ = std::move(on_connect_request);
    }

private:
    on_request& listener_;
    socket_address local_;
};

class free_device final : public provider {
public:
    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& event_loop, const rail& /*ends*/,
                                                      queue_pair::observer& events) override {
        return std::make_unique<free_pair>(event_loop, events, &listener_, nullptr);
    }
    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        return std::make_unique<free_listener>(listener_, local);
    }

private:
    on_request listener_;
};

}  // namespace

std::shared_ptr<provider> make_free_device() { return std::make_shared<free_device>(); }

}  // namespace bench
