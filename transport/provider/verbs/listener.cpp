#include "transport/provider/verbs/listener.hpp"

#include "transport/provider/verbs/connection.hpp"
#include "transport/provider/verbs/credentials.hpp"
#include "transport/provider/verbs/device_anchor.hpp"

#include <rpcrdma/error.hpp>

#include <pthread.h>

namespace rpcrdma::detail::verbs {
namespace {

constexpr int backlog = 1024;

class device_connect_request final : public connect_request {
public:
    device_connect_request(std::shared_ptr<shared_state> shared, cm_endpoint client, cm_event request) noexcept
        : shared_{std::move(shared)}, client_{std::move(client)}, request_{std::move(request)} {}
    device_connect_request(const device_connect_request&) = delete;
    device_connect_request& operator=(const device_connect_request&) = delete;
    ~device_connect_request() override {
        if (client_.id) { ::rdma_reject(client_.id.get(), nullptr, 0); }
    }

    [[nodiscard]] socket_address remote() const override {
        return socket_address{::rdma_get_peer_addr(client_.id.get())};
    }
    [[nodiscard]] std::unique_ptr<queue_pair> adopt(loop& event_loop, queue_pair::observer& events) override {
        return std::make_unique<connection>(event_loop, events, shared_, std::move(client_), std::move(request_));
    }

private:
    std::shared_ptr<shared_state> shared_;
    cm_endpoint client_;
    cm_event request_;
};

result<cm_endpoint> listen_at(const socket_address& local, const fabric_options& fabric) {
    auto channel = create_event_channel();
    if (!channel) { return channel.error(); }
    auto endpoint = cm_endpoint::create(std::move(*channel));
    if (!endpoint) { return endpoint; }
    rdma_cm_id* id = endpoint->id.get();
    if (const auto error = endpoint->tune(fabric)) { return error; }
    int one_family = 1;
    ::rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family, sizeof one_family);
    if (::rdma_bind_addr(id, const_cast<sockaddr*>(local.data())) != 0) {
        return errno == EACCES ? errc::port_needs_privilege : address_error(errno);
    }
    // The kernel lets an id bind to a loopback address that no device has.
    if (id->verbs == nullptr && !local.is_wildcard()) { return errc::no_device_for_address; }
    if (::rdma_listen(id, backlog) != 0) { return address_error(errno); }
    return endpoint;
}

/// Listens on one CM id for each address. It listens again at the same address once a lost device or address is back,
/// and after the kernel has refused its old descriptors.
///
/// Until it starts, nobody knows which side of a fork() will serve. So a fork() closes the ids, whose port would
/// otherwise stay with the parent, and the side that starts the listener opens them again.
class device_listener final : public listener, public boost::intrusive::list_base_hook<> {
public:
    explicit device_listener(std::shared_ptr<shared_state> shared) noexcept : shared_{std::move(shared)} {}
    device_listener(const device_listener&) = delete;
    device_listener& operator=(const device_listener&) = delete;
    ~device_listener() override { stop_awaiting(); }

    /// Call this once, after the last add().
    void await_start() {
        const std::lock_guard lock{unstarted_mutex};
        unstarted().push_back(*this);
    }

    [[nodiscard]] std::error_code add(const socket_address& local) {
        listening_id made{.local = local};
        const std::error_code error = open(made);
        if (!error) { listening_ids_.push_back(std::move(made)); }
        return error;
    }

    [[nodiscard]] socket_address bound() const override { return listening_ids_.front().local; }

    void start(loop& event_loop, std::function<void(std::unique_ptr<connect_request>)> on_connect_request,
               std::function<void(std::error_code)> on_trouble) override {
        stop_awaiting();
        loop_ = &event_loop;
        on_connect_request_ = std::move(on_connect_request);
        on_trouble_ = std::move(on_trouble);
        timer_ = event_loop.make_timer([this] { check_ids(); });
        check_ids();
    }

private:
    /// The CM id that listens on one address. While the id is lost, its lease, endpoint and watch are empty.
    struct listening_id {
        void close() noexcept {
            watching.reset();
            anchors.clear();
            endpoint.reset();
            lease.reset();
        }

        socket_address local;
        std::shared_ptr<device_lease> lease = {};
        std::optional<cm_endpoint> endpoint = {};
        std::unique_ptr<watch> watching = {};
        std::vector<std::unique_ptr<device_anchor>> anchors = {};
        bool is_down = false;
        bool has_changed = false;
    };

    /// The list is never destroyed, since a static server may outlive it.
    static boost::intrusive::list<device_listener>& unstarted() {
        using list = boost::intrusive::list<device_listener>;
        alignas(list) static std::array<std::byte, sizeof(list)> room;
        static list* const all = new (room.data()) list;
        return *all;
    }
    /// A fork() runs these after the hooks that are added later, which may wait for a thread that is starting a
    /// listener.
    [[gnu::constructor(101)]] static void add_fork_hooks() {
        ::pthread_atfork(close_unstarted, unlock_unstarted, unlock_unstarted);
    }
    static void close_unstarted() {
        unstarted_mutex.lock();
        for (device_listener& each : unstarted()) { std::ranges::for_each(each.listening_ids_, &listening_id::close); }
    }
    static void unlock_unstarted() { unstarted_mutex.unlock(); }
    void stop_awaiting() noexcept {
        const std::lock_guard lock{unstarted_mutex};
        if (is_linked()) { unstarted().erase(unstarted().iterator_to(*this)); }
    }

    std::error_code open(listening_id& closed) {
        auto endpoint = listen_at(closed.local, shared_->fabric());
        if (!endpoint) { return endpoint.error(); }
        closed.local = socket_address{::rdma_get_local_addr(endpoint->id.get())};
        if (ibv_context* const device = endpoint->id->verbs) {
            if (const auto facts = shared_->facts_of(*device, role::server)) {
                closed.lease = shared_->lease(*device, *facts);
            }
        }
        if (closed.lease && closed.lease->is_removed()) {
            closed.lease.reset();
            return errc::device_removed;
        }
        closed.endpoint = std::move(*endpoint);
        return {};
    }

    /// Runs every `lease_interval`: drops the ids of removed devices, reopens lost ids and resumes paused ones.
    void check_ids() noexcept {
        timer_->set(loop_->now() + lease_interval);
        for (listening_id& each : listening_ids_) {
            try {
                if (each.lease && each.lease->is_removed()) { lose(each, errc::device_removed); }
                if (each.endpoint && !takes_commands(each.endpoint->channel->fd)) { note_change(each); }
                if (each.watching) { continue; }
                if (!each.endpoint) { reopen(each); }
                if (!each.endpoint) { continue; }
                auto made =
                    loop_->make_watch(each.endpoint->channel->fd, [this, &each](readiness) { take_event(each); });
                made->wait(readiness::readable);
                each.watching = std::move(made);
            } catch (...) { on_trouble_(caught_error()); }
        }
        shared_->forget_removed();
    }

    /// One change is a daemon that drops root. Further ones cost clients their connections.
    void note_change(listening_id& refused) {
        refused.close();
        if (std::exchange(refused.has_changed, true)) { on_trouble_(errc::process_changed); }
    }

    /// Only the first failure is reported.
    void reopen(listening_id& closed) {
        const std::error_code error = open(closed);
        const bool was_down = std::exchange(closed.is_down, static_cast<bool>(error));
        if (error && !was_down) { on_trouble_(error); }
    }

    void lose(listening_id& lost, std::error_code cause) {
        lost.close();
        lost.is_down = true;
        on_trouble_(cause);
    }

    /// Stops watching the id until check_ids() next runs.
    void pause(listening_id& troubled, std::error_code cause) {
        troubled.watching.reset();
        on_trouble_(cause);
    }

    void take_event(listening_id& at) try {
        auto next = next_event(*at.endpoint->channel);
        if (next.error() == errc::process_changed) {
            note_change(at);
            check_ids();
            return;
        }
        if (!next) {
            pause(at, next.error());
            return;
        }
        at.watching->wait(readiness::readable);
        std::optional<cm_event>& event = *next;
        if (event && event->client) {
            anchor(at, *event->client);
            cm_endpoint client{at.endpoint->channel, std::move(event->client)};
            on_connect_request_(
                std::make_unique<device_connect_request>(shared_, std::move(client), std::move(*event)));
        } else if (event) {
            follow(at, *event);
        }
    } catch (...) { pause(at, caught_error()); }

    /// A client that has not reached its loop yet may have events here too. If it has given up, accepting it fails.
    void follow(listening_id& at, const cm_event& event) {
        if (event.id != at.endpoint->id.get()) {
            if (event.type != RDMA_CM_EVENT_DEVICE_REMOVAL) { return; }
            std::erase_if(at.anchors, [&](const auto& each) { return each->id() == event.id; });
        } else if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
            lose(at, errc::device_removed);
        } else if (event.type == RDMA_CM_EVENT_ADDR_CHANGE) {
            at.close();  // A bond has changed its port, and the address may be on another device now.
            check_ids();
        }
    }

    void anchor(listening_id& at, rdma_cm_id& client) {
        if (std::ranges::count(at.anchors, client.verbs->device, &device_anchor::device) > 0) { return; }
        if (auto made = device_anchor::create(*loop_, *shared_, at.endpoint->channel, client)) {
            at.anchors.push_back(std::move(made));
        }
    }

    static inline std::mutex unstarted_mutex;

    std::shared_ptr<shared_state> shared_;
    loop* loop_ = nullptr;
    std::vector<listening_id> listening_ids_;
    std::function<void(std::unique_ptr<connect_request>)> on_connect_request_;
    std::function<void(std::error_code)> on_trouble_;
    std::unique_ptr<timer> timer_;
};

}  // namespace

result<std::unique_ptr<listener>> make_listener(std::shared_ptr<shared_state> shared, const socket_address& local) {
    auto made = std::make_unique<device_listener>(std::move(shared));
    std::error_code error = made->add(local);
    // siw takes an IPv4 client on an IPv6 id and then drops it, so each family gets its own.
    if (!error && local.family() == AF_INET6 && local.is_wildcard()) {
        error = made->add(*socket_address::numeric("0.0.0.0", made->bound().port()));
    }
    if (error) { return error; }
    made->await_start();
    return made;
}

}  // namespace rpcrdma::detail::verbs
