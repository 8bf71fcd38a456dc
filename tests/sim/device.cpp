#include "tests/sim/device.hpp"

#include "tests/sim/endpoint.hpp"

#include <rpcrdma/error.hpp>

#include <boost/core/noncopyable.hpp>

namespace rpcrdma::sim {
namespace {

using detail::queue_pair;
using detail::socket_address;

class device_connect_request final : public detail::connect_request {
public:
    explicit device_connect_request(std::unique_ptr<endpoint> server_end) noexcept
        : server_end_{std::move(server_end)} {}

    [[nodiscard]] socket_address remote() const override { return server_end_->remote(); }
    std::unique_ptr<queue_pair> adopt(detail::loop& event_loop, queue_pair::observer& events) override {
        if (!server_end_) { throw std::logic_error{"an offer was adopted twice"}; }
        server_end_->attach(event_loop, events);
        return std::move(server_end_);
    }

private:
    std::unique_ptr<endpoint> server_end_;
};

/// Clients that connect before start() wait for it.
class device_listener final : public detail::listener, boost::noncopyable {
public:
    device_listener(std::shared_ptr<network> shared, device_profile profile, const socket_address& bound)
        : network_{std::move(shared)}, profile_{std::move(profile)}, bound_{bound} {
        network_->listeners.emplace(bound_.port(), [this](endpoint& client) {
            waiting_.push_back(std::make_unique<endpoint>(network_, profile_, client));
            wake();
        });
    }
    ~device_listener() override { network_->listeners.erase(bound_.port()); }

    [[nodiscard]] socket_address bound() const override { return bound_; }

    void start(detail::loop& event_loop,
               std::function<void(std::unique_ptr<detail::connect_request>)> on_connect_request,
               std::function<void(std::error_code)>) override {
        notifier_ = event_loop.make_timer(
            [this, on_connect_request = std::move(on_connect_request)] { on_connect_request(take_offer()); });
        loop_ = &event_loop;
        wake();
    }

private:
    void wake() {
        if (loop_ != nullptr && !waiting_.empty()) { notifier_->set(loop_->now()); }
    }

    std::unique_ptr<detail::connect_request> take_offer() {
        auto first = std::make_unique<device_connect_request>(std::move(waiting_.front()));
        waiting_.pop_front();
        wake();
        return first;
    }

    std::shared_ptr<network> network_;
    device_profile profile_;
    socket_address bound_;
    std::deque<std::unique_ptr<endpoint>> waiting_;
    detail::loop* loop_ = nullptr;
    std::unique_ptr<detail::timer> notifier_;
};

class device final : public detail::provider {
public:
    device(std::shared_ptr<network> shared, device_profile profile) noexcept
        : network_{std::move(shared)}, profile_{std::move(profile)} {}

    std::unique_ptr<queue_pair> connect(detail::loop& event_loop, const detail::rail& ends,
                                        queue_pair::observer& events) override {
        auto client_end = std::make_unique<endpoint>(network_, profile_, ends.server);
        client_end->attach(event_loop, events);
        return client_end;
    }

    result<std::unique_ptr<detail::listener>> listen(const socket_address& local) override {
        if (network_->listeners.contains(local.port())) { return make_error_code(errc::address_in_use); }
        const auto bound = local.port() == 0 ? local.with_port(network_->pick_port()) : local;
        return std::make_unique<device_listener>(network_, profile_, bound);
    }

private:
    std::shared_ptr<network> network_;
    device_profile profile_;
};

}  // namespace

std::unique_ptr<detail::provider> make_device(std::shared_ptr<network> shared, device_profile profile) {
    return std::make_unique<device>(std::move(shared), std::move(profile));
}

}  // namespace rpcrdma::sim
