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

result<cm_endpoint> listen_at(const socket_address& local) {
    auto endpoint = cm_endpoint::create();
    if (!endpoint) { return endpoint; }
    rdma_cm_id* id = endpoint->id.get();
    int one_family = 1;
    ::rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof one_family);
    if (::rdma_bind_addr(id, const_cast<sockaddr*>(local.data())) != 0) { return address_error(errno); }
    // The kernel lets an id bind to a loopback address that no device has.
    if (id->verbs == nullptr && !local.is_wildcard()) { return errc::no_device_for_address; }
    if (::rdma_listen(id, backlog) != 0) { return address_error(errno); }
    return endpoint;
}

class device_listener final : public listener {
public:
    explicit device_listener(std::shared_ptr<shared_state> shared) noexcept : shared_{std::move(shared)} {}

    [[nodiscard]] std::error_code add(const socket_address& local) {
        auto endpoint = listen_at(local);
        if (endpoint) { endpoints_.push_back(std::move(*endpoint)); }
        return endpoint.error();
    }

    [[nodiscard]] socket_address bound() const override {
        return socket_address{::rdma_get_local_addr(endpoints_.front().id.get())};
    }

    void start(loop& home, std::function<void(std::unique_ptr<offer>)> on_offer,
               std::function<void(std::error_code)> on_trouble) override {
        on_offer_ = std::move(on_offer);
        for (std::size_t index = 0; index < endpoints_.size(); ++index) {
            watches_.push_back(home.make_watch(endpoints_[index].channel->fd, [this, index, on_trouble](readiness) {
                if (const auto error = take_event(index)) { on_trouble(error); }
            }));
            watches_.back()->wait(readiness::readable);
        }
    }

private:
    std::error_code take_event(std::size_t index) try {
        watches_[index]->wait(readiness::readable);
        auto event = endpoints_[index].next_event();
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
    std::vector<cm_endpoint> endpoints_;
    std::function<void(std::unique_ptr<offer>)> on_offer_;
    std::vector<std::unique_ptr<watch>> watches_;
};

class device_provider final : public provider {
public:
    explicit device_provider(const connection_options& options) : shared_{std::make_shared<shared_state>(options)} {}

    [[nodiscard]] std::unique_ptr<queue_pair> connect(loop& home, const socket_address& server,
                                                      queue_pair::observer& events) override {
        return std::make_unique<connection>(home, events, shared_, server);
    }

    [[nodiscard]] result<std::unique_ptr<listener>> listen(const socket_address& local) override {
        auto made = std::make_unique<device_listener>(shared_);
        std::error_code error = made->add(local);
        // siw takes an IPv4 client on an IPv6 id and then drops it, so each family gets its own.
        if (!error && local.family() == AF_INET6 && local.is_wildcard()) {
            error = made->add(*socket_address::numeric("0.0.0.0", made->bound().port()));
        }
        if (error) { return error; }
        return made;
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
