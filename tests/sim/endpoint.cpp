#include "tests/sim/endpoint.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::sim {
namespace {

// The room for private data in InfiniBand's request and reply.
constexpr std::size_t request_private_bytes = 56;
constexpr std::size_t reply_private_bytes = 196;

const char* name_of(role side) noexcept { return side == role::client ? "client" : "server"; }

}  // namespace

endpoint::endpoint(std::shared_ptr<network> shared, device_profile profile, role side)
    : network_{std::move(shared)}, profile_{std::move(profile)}, side_{side}, id_{network_->join(*this)} {}

endpoint::endpoint(std::shared_ptr<network> shared, device_profile profile, const detail::socket_address& server)
    : endpoint{std::move(shared), std::move(profile), role::client} {
    client_host_ = profile_.host.empty() ? server.host() : profile_.host;
    link_.local = detail::socket_address::numeric(client_host_, network_->pick_port()).value();
    link_.remote = server;
}

endpoint::endpoint(std::shared_ptr<network> shared, device_profile profile, endpoint& client)
    : endpoint{std::move(shared), std::move(profile), role::server} {
    link_.local = client.link_.remote;
    link_.remote = client.link_.local;
    client_host_ = client.client_host_;
    peer_id_ = client.id_;
    client.peer_id_ = id_;
    meet(client);
}

endpoint::~endpoint() {
    if (in_callback_) { report(violation{"destroyed its queue pair inside an observer callback"}); }
    if (rkeys_.abandon() > 0) { report(violation{"destroyed its queue pair with an exposure never released"}); }
    close();
    network_->leave(id_);
}

void endpoint::attach(detail::loop& event_loop, observer& events) {
    notifier_ = event_loop.make_timer([this] { notify(); });
    loop_ = &event_loop;
    observer_ = &events;
    network_->count(side_, [](device_counts& counts) { ++counts.open_queue_pairs; });
    wake();
}

void endpoint::fail(std::error_code cause) {
    if (!alive()) { return; }
    failure_ = cause;
    wake();
}

const detail::capabilities& endpoint::caps() const noexcept {
    static const detail::capabilities unknown;
    return stage_ >= stage::resolved ? profile_.capabilities : unknown;
}

const detail::connection_parameters& endpoint::parameters() const noexcept {
    static const detail::connection_parameters unknown;
    return stage_ == stage::established ? link_ : unknown;
}

std::span<const std::byte> endpoint::peer_private_data() const noexcept {
    if (stage_ < (side_ == role::server ? stage::resolved : stage::established)) { return {}; }
    return peer_private_data_;
}

result<detail::queue_sizes> endpoint::create_queues(const detail::queue_sizes& wanted) {
    return guarded([&]() -> result<detail::queue_sizes> {
        require_stage(stage::resolved, "create_queues");
        require(stage_ == stage::resolved, "called create_queues() again after it had succeeded");
        if (const auto error = injected(step::create_queues)) { return error; }
        if (std::max(wanted.send_depth, wanted.receive_depth) > profile_.capabilities.max_queue_depth ||
            wanted.completion_depth > profile_.capabilities.max_completions ||
            wanted.inline_bytes > profile_.max_inline_bytes) {
            return make_error_code(device_errc::bad_queue_sizes);
        }

        detail::queue_sizes granted = wanted;
        granted.gather_depth =
            std::clamp(std::min(wanted.gather_depth, profile_.gather_depth), 1U, detail::max_gather_depth);
        granted.inline_bytes = profile_.granted_inline_bytes.value_or(wanted.inline_bytes);
        granted.shared_receives = profile_.shares_receives ? wanted.shared_receives : 0;
        queues_.emplace(granted);
        stage_ = stage::queues_made;
        return granted;
    });
}

std::error_code endpoint::establish(std::span<const std::byte> private_data) {
    return guarded([&]() -> std::error_code {
        require_stage(stage::queues_made, "establish");
        require(stage_ == stage::queues_made, "called establish() twice");
        require(private_data.size() <= request_private_bytes, "gave {} bytes of private data where {} fit",
                private_data.size(), request_private_bytes);
        if (const auto error = injected(step::establish)) { return error; }

        own_private_data_.assign(private_data.begin(), private_data.end());
        stage_ = stage::establishing;
        if (side_ == role::client) {
            network_->schedule(network_->now() + profile_.latency, id_, &endpoint::request_connection);
        } else {
            tell_peer(&endpoint::on_accepted);
        }
        return {};
    });
}

void endpoint::arm() {
    try {
        require_stage(stage::established, "arm");
        armed_ = true;
        queues_->forget_polled_messages();
        wake();
    } catch (const violation& broken) { report(broken); }
}

void endpoint::close() noexcept {
    if (closed_) { return; }
    const bool rejects = side_ == role::server && stage_ < stage::establishing;
    hang_up(rejects ? errc::connection_rejected : errc::peer_closed);
    closed_ = true;
    if (observer_ != nullptr) {
        notifier_->cancel();
        network_->count(side_, [](device_counts& counts) { --counts.open_queue_pairs; });
    }
}

std::error_code endpoint::report(const violation& broken) {
    network_->violations.push_back(fmt::format("the {} {}", name_of(side_), broken.what()));
    hang_up(device_errc::violation);
    return device_errc::violation;
}

/// `caused` is what this end did to its peer.
void endpoint::report(const peer_fault& caused) {
    network_->peer_faults.push_back(fmt::format("the {} {}", name_of(side_), caused.what()));
    if (endpoint* peer = live_peer()) { peer->fail(caused.cause()); }
    fail(caused.cause());
}

void endpoint::require_stage(stage needed, const char* function) const {
    static constexpr std::array reached_by{"connect()", "on_resolved()", "create_queues()", "establish()",
                                           "on_established()"};
    require(!closed_, "called {}() after close()", function);
    require(stage_ >= needed, "called {}() before {}", function, reached_by[static_cast<std::size_t>(needed)]);
}

endpoint* endpoint::live_peer() const noexcept {
    endpoint* peer = network_->find(peer_id_);
    return alive() && peer != nullptr && peer->alive() ? peer : nullptr;
}

void endpoint::tell_peer(std::function<void(endpoint&)> news) {
    if (alive()) { network_->schedule(network_->now() + profile_.latency, peer_id_, std::move(news)); }
}

void endpoint::hang_up(std::error_code cause) {
    tell_peer([cause](endpoint& peer) { peer.fail(cause); });
    fail(cause);
}

/// The client's request has reached the server's host.
void endpoint::request_connection() {
    if (!alive() || network_->fate_of_connects == connects::ignored) { return; }
    const auto found = network_->listeners.find(link_.remote.port());
    if (found == network_->listeners.end() || network_->fate_of_connects == connects::refused) {
        fail(errc::connection_refused);
        return;
    }
    found->second(*this);
}

void endpoint::meet(const endpoint& peer) {
    link_.read_depth = std::min(profile_.read_depth, peer.profile_.read_depth);
    return_latency_ = peer.profile_.latency;
    peer_private_data_ = peer.own_private_data_;
    if (profile_.pads_private_data) {
        peer_private_data_.resize(side_ == role::server ? request_private_bytes : reply_private_bytes);
    }
}

/// The server's reply has reached the client.
void endpoint::on_accepted() {
    const endpoint* server = live_peer();
    if (server == nullptr) { return; }
    meet(*server);
    tell_peer(&endpoint::on_connected);
    on_connected();
}

void endpoint::on_connected() {
    if (!alive()) { return; }
    connected_ = true;
    wake();
}

void endpoint::wake() {
    if (has_completions()) { notifier_->set(loop_->now()); }
}

bool endpoint::has_completions() const noexcept {
    if (observer_ == nullptr || closed_ || failure_told_) { return false; }
    return stage_ == stage::resolving || (stage_ == stage::establishing && connected_) || failure_ ||
           (armed_ && queues_->ready());
}

void endpoint::notify() {
    if (!has_completions()) { return; }
    if (in_callback_) {
        // Whatever is due comes when the outer callback has returned.
        if (alive()) { report(violation{"ran its loop inside an observer callback, which would be re-entered"}); }
        return;
    }

    // Even an observer that throws, or destroys us against the rules, must leave the device sound.
    const auto leave = [shared = network_, id = id_] {
        if (endpoint* self = shared->find(id)) {
            self->in_callback_ = false;
            self->wake();
        }
    };
    in_callback_ = true;
    try {
        call_observer();
    } catch (...) {
        leave();
        throw;
    }
    leave();
}

void endpoint::call_observer() {
    if (stage_ == stage::resolving) {
        stage_ = stage::resolved;
        observer_->on_resolved();
    } else if (stage_ == stage::establishing && connected_) {
        stage_ = stage::established;
        observer_->on_established();
    } else if (failure_) {
        failure_told_ = true;
        observer_->on_failed(failure_);
    } else {
        armed_ = false;
        observer_->on_ready();
    }
}

}  // namespace rpcrdma::sim
