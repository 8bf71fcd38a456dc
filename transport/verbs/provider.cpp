#include "transport/verbs/connection.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace verbs {
namespace {

constexpr int backlog = 1024;

class device_offer final : public offer {
public:
    device_offer(std::shared_ptr<shared_state> shared, cm_endpoint client, cm_event request) noexcept
        : shared_{std::move(shared)}, client_{std::move(client)}, request_{std::move(request)} {}
    device_offer(const device_offer&) = delete;
    device_offer& operator=(const device_offer&) = delete;
    ~device_offer() override {
        if (client_.id) { ::rdma_reject(client_.id.get(), nullptr, 0); }
    }

    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& home, queue_pair::observer& events) override {
        return std::make_unique<connection>(home, events, shared_, std::move(client_), std::move(request_));
    }

private:
    std::shared_ptr<shared_state> shared_;
    cm_endpoint client_;
    cm_event request_;
};

class device_listener final : public listener {
public:
    device_listener(std::shared_ptr<shared_state> shared, cm_endpoint endpoint) noexcept
        : shared_{std::move(shared)}, endpoint_{std::move(endpoint)} {}

    [[nodiscard]] socket_address bound() const override {
        return socket_address{::rdma_get_local_addr(endpoint_.id.get())};
    }

    void start(loop& home, std::function<void(std::unique_ptr<offer>)> on_offer,
               std::function<void(std::error_code)> on_trouble) override {
        on_offer_ = std::move(on_offer);
        watch_ = home.make_watch(endpoint_.channel->fd, [this, on_trouble = std::move(on_trouble)](readiness) {
            if (const auto error = take_event()) { on_trouble(error); }
        });
        watch_->wait(readiness::readable);
    }

private:
    std::error_code take_event() try {
        watch_->wait(readiness::readable);
        auto event = endpoint_.next_event();
        if (!event) { return {}; }
        if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL || event->type == RDMA_CM_EVENT_ADDR_CHANGE) {
            return errc::device_removed;
        }
        if (!event->client) { return {}; }

        auto client = cm_endpoint::take_over(std::move(event->client));
        if (!client) { return client.error(); }
        on_offer_(std::make_unique<device_offer>(shared_, std::move(*client), std::move(*event)));
        return {};
    } catch (const std::bad_alloc&) { return errc::out_of_memory; }

    std::shared_ptr<shared_state> shared_;
    cm_endpoint endpoint_;
    std::function<void(std::unique_ptr<offer>)> on_offer_;
    std::unique_ptr<watch> watch_;
};

class device_provider final : public provider {
public:
    explicit device_provider(const connection_options& options) : shared_{std::make_shared<shared_state>(options)} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& home, const socket_address& server,
                                                      queue_pair::observer& events) override {
        return std::make_unique<connection>(home, events, shared_, server);
    }

    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        auto endpoint = cm_endpoint::create();
        if (!endpoint) { return endpoint.error(); }
        rdma_cm_id* id = endpoint->id.get();
        int one_family = 0;
        if (local.family() == AF_INET6) {
            ::rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof one_family);
        }
        if (::rdma_bind_addr(id, const_cast<sockaddr*>(local.data())) != 0) { return address_error(errno); }
        // The kernel lets an id bind to a loopback address that no device has.
        if (id->verbs == nullptr && !local.is_wildcard()) { return errc::no_device_for_address; }
        if (::rdma_listen(id, backlog) != 0) { return address_error(errno); }
        return std::make_unique<device_listener>(shared_, std::move(*endpoint));
    }

private:
    std::shared_ptr<shared_state> shared_;
};

}  // namespace
}  // namespace verbs

std::unique_ptr<provider> make_verbs_provider(const connection_options& options) {
    return std::make_unique<verbs::device_provider>(options);
}

}  // namespace rpcrdma::detail
