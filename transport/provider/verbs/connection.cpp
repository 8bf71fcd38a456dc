#include "transport/provider/verbs/connection.hpp"

#include "transport/provider/verbs/credentials.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <climits>

namespace rpcrdma::detail::verbs {
namespace {

int milliseconds_of(std::chrono::milliseconds span) noexcept {
    return static_cast<int>(std::min<std::chrono::milliseconds::rep>(span.count(), INT_MAX));
}

}  // namespace

connection::connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared, const rail& ends)
    : loop_{event_loop}, events_{events}, shared_{std::move(shared)}, role_{role::client} {
    shared_->forget_removed();
    if (const auto error = catching([&] { return start_connecting(ends); })) { fail(error); }
}

connection::connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared, cm_endpoint client,
                       cm_event request)
    : loop_{event_loop},
      events_{events},
      shared_{std::move(shared)},
      role_{role::server},
      peer_read_depth_{request.peer_read_depth},
      peer_private_data_{std::move(request.private_data)} {
    parameters_.read_depth = request.read_depth;
    objects_ = std::make_shared<device_objects>(device_objects{nullptr, std::move(client), nullptr, nullptr, this});
    if (const auto error = catching([&] { return take_over(); })) { fail(error); }
    loop_.defer(pending_event_);
}

result<queue_sizes> connection::create_queues(const queue_sizes& wanted) {
    queue_sizes asked = wanted;
    asked.gather_depth = std::clamp(std::min(wanted.gather_depth, facts_.max_gather_depth), 1U, max_gather_depth);
    // Receives can be shared only within a PD. Half of a CQ stays for the QPs' own completions.
    const std::uint32_t most_shared =
        std::min(facts_.max_shared_receives, facts_.max_completions / 2) / shared_receive_queue::overcommit;
    asked.shared_receives = kind_.shares_domain ? std::min(wanted.shared_receives, most_shared) : 0;
    rdma_cm_id& id = *objects_->endpoint.id;
    const std::optional<queue_sizes> known = shared_->granted_sizes(*id.verbs);
    if (known) {
        asked.inline_bytes = std::min(asked.inline_bytes, known->inline_bytes);
        asked.send_depth = std::min(asked.send_depth, known->send_depth);
    }
    if (!objects_->work) {
        auto group = shared_->poll_group_for(loop_, *id.verbs, facts_.max_completions);
        if (!group) { return group.error(); }
        objects_->work = std::make_unique<queues>(id, std::move(*group), kind_);
    }

    std::error_code error = objects_->work->create_qp(objects_->pd, asked);
    if (error == errc::memlock_exhausted) {
        objects_->pd->reclaim();
        error = objects_->work->create_qp(objects_->pd, asked);
    }
    // Sizes that have fitted are not the cause. The connection manager says the same if the peer has given up.
    if (error) { return known && error == std::errc::invalid_argument ? errc::queue_pair_failed : error; }
    if (!known) { shared_->set_granted_sizes(*id.verbs, asked); }
    return objects_->work->granted();
}

std::error_code connection::establish(std::span<const std::byte> private_data) {
    if (stage_ != stage::resolved) { return failure_; }
    stage_ = stage::establishing;
    rdma_conn_param param{};
    param.private_data = private_data.data();
    param.private_data_len = static_cast<std::uint8_t>(private_data.size());
    param.retry_count = static_cast<std::uint8_t>(shared_->fabric().retries);
    param.rnr_retry_count = static_cast<std::uint8_t>(shared_->fabric().rnr_retries);  // This governs the peer's Sends.
    if (role_ == role::server) { return accept(param); }

    // Only a responder reads (RFC 8166, section 3.1).
    param.responder_resources = static_cast<std::uint8_t>(std::min(facts_.max_inbound_reads, most_reads()));
    if (kind_.is_siw) {
        connect_on_helper(param, private_data);
        return {};
    }
    // Intel's iWARP driver takes a client that makes no Reads for one that serves only one.
    param.initiator_depth = kind_.is_iwarp ? 1 : 0;
    return ::rdma_connect(objects_->endpoint.id.get(), &param) == 0 ? std::error_code{} : handshake_error(errno, false);
}

std::uint32_t connection::most_reads() const noexcept {
    if (shared_->fabric().read_depth > 0) { return shared_->fabric().read_depth; }
    return role_ == role::server ? kind_.usual_read_depth : max_read_depth;
}

std::error_code connection::accept(rdma_conn_param& param) {
    parameters_.read_depth = std::min({parameters_.read_depth, facts_.max_outbound_reads, most_reads()});
    param.initiator_depth = static_cast<std::uint8_t>(parameters_.read_depth);
    // An iWARP card may make its ready message a Read (RFC 6581, section 9.2).
    param.responder_resources = kind_.is_iwarp && (!kind_.is_siw || peer_read_depth_ > 0) ? 1 : 0;
    answered_ = true;
    if (::rdma_accept(objects_->endpoint.id.get(), &param) != 0) {
        return errno == EINVAL && !kind_.is_siw ? errc::parameters_refused : last_error();
    }
    objects_->work->shorten_rnr_wait();
    // If the handshake's last message is lost, the client's first call shows that it has connected.
    if (!kind_.is_iwarp && !objects_->work->arm(pending_event_)) { loop_.defer(pending_event_); }
    return {};
}

result<std::uint32_t> connection::register_local(const xdr::bytes& memory, local_use use) {
    const bool peer_writes = use == local_use::read_sink && kind_.caps.exposes_read_sinks;
    const auto mr =
        mrs_->register_local(*arena_of(memory), rkeys_->arena_access() | (peer_writes ? IBV_ACCESS_REMOTE_WRITE : 0));
    if (!mr) { return mr.error(); }
    if (use == local_use::read_sink && arena_of(memory)->is_read_only) { return errc::registration_failed; }
    return (*mr)->lkey;
}

std::error_code connection::post(std::span<const work_request> chain) {
    return stage_ == stage::open ? objects_->work->post(chain, *rkeys_) : std::error_code{};
}

std::error_code connection::post_receives(std::span<const receive_request> batch) {
    return stage_ <= stage::open ? objects_->work->post(batch) : std::error_code{};
}

std::size_t connection::poll(std::span<completion> out) {
    const std::size_t count = objects_->work->poll(out, stage_ > stage::open);
    if (const auto error = objects_->work->failure()) [[unlikely]] { fail(error); }
    return count;
}

void connection::arm() {
    if (stage_ != stage::open) { return; }
    armed_ = true;
    const bool waits = objects_->work->arm(pending_event_);
    if (!waits) { loop_.yield_to(pending_event_); }
}

void connection::disarm() noexcept {
    armed_ = false;
    if (stage_ == stage::open) { objects_->work->disarm(); }
}

void connection::close() noexcept {
    stage_ = stage::over;
    pending_event_.cancel();
    lease_timer_.reset();
    if (!objects_ || objects_->owner == nullptr) { return; }

    rdma_cm_id* id = objects_->endpoint.id.get();
    if (cm_) { std::exchange(cm_, nullptr)->leave(id); }
    if (role_ == role::server && !answered_) {
        ::rdma_reject(id, nullptr, 0);
    } else if (id->qp != nullptr && !connect_blocks_) {
        ::rdma_disconnect(id);
    }
    if (id->qp != nullptr) { objects_->work->stop(); }
    if (rkeys_) { rkeys_->free_windows(); }
    objects_->owner = nullptr;
    if (objects_->work) { objects_->work->close(connect_blocks_); }
    if (!connect_blocks_) { objects_->work.reset(); }
}

std::error_code connection::start_connecting(const rail& ends) {
    const bool has_source = ends.source.size() > 0;
    if (has_source && ends.source.family() != ends.server.family()) { return errc::bad_source; }
    auto channel = shared_->cm_channel_for(loop_);
    if (!channel) { return channel.error(); }
    auto endpoint = cm_endpoint::create((*channel)->handle());
    if (!endpoint) { return endpoint.error(); }
    objects_ = std::make_shared<device_objects>(device_objects{nullptr, std::move(*endpoint), nullptr, nullptr, this});
    rdma_cm_id* id = objects_->endpoint.id.get();
    cm_ = std::move(*channel);
    cm_->join(id, *this);
    if (const auto error = objects_->endpoint.tune(shared_->fabric())) { return error; }
    const int status =
        ::rdma_resolve_addr(id, has_source ? const_cast<sockaddr*>(ends.source.data()) : nullptr,
                            const_cast<sockaddr*>(ends.server.data()), milliseconds_of(shared_->resolve_timeout()));
    if (status == 0) { return {}; }
    return has_source && errno == EADDRNOTAVAIL ? errc::bad_source : address_error(errno);
}

/// Moves a client's id from its listener's channel to that of this loop.
std::error_code connection::take_over() {
    auto channel = shared_->cm_channel_for(loop_);
    if (!channel) { return channel.error(); }
    cm_ = std::move(*channel);
    cm_->join(objects_->endpoint.id.get(), *this);
    const std::error_code error = objects_->endpoint.migrate(cm_->handle());
    return error ? error : objects_->endpoint.tune(shared_->fabric());
}

void connection::on_pending_event() {
    if (stage_ == stage::resolving) {
        set_up_device();
    } else if (stage_ == stage::failed) {
        const bool is_unexplained = failure_ == errc::peer_closed && objects_->work;
        const std::error_code reported = is_unexplained ? objects_->work->explain_closing() : std::error_code{};
        stage_ = stage::over;
        events_.on_failed(reported ? reported : failure_);
    } else if (stage_ == stage::establishing) {
        ::rdma_notify(objects_->endpoint.id.get(), IBV_EVENT_COMM_EST);
        objects_->work->pass();
    } else if (stage_ == stage::open && armed_) {
        armed_ = false;
        events_.on_ready();
    }
}

void connection::on_cm_event(cm_event& event) noexcept try {
    if (connect_blocks_) {
        early_events_.push_back(std::move(event));
    } else if (stage_ < stage::failed) {
        follow(event);
    }
} catch (...) { fail(caught_error()); }

void connection::follow(cm_event& event) {
    rdma_cm_id* id = objects_->endpoint.id.get();
    switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
        if (::rdma_resolve_route(id, milliseconds_of(shared_->resolve_timeout())) != 0) { fail(address_error(errno)); }
        return;
    case RDMA_CM_EVENT_ROUTE_RESOLVED: set_up_device(); return;
    case RDMA_CM_EVENT_ESTABLISHED:
        if (role_ == role::client) { peer_private_data_ = std::move(event.private_data); }
        parameters_.local = socket_address{::rdma_get_local_addr(id)};
        parameters_.remote = socket_address{::rdma_get_peer_addr(id)};
        stage_ = stage::open;
        events_.on_established();
        return;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE:
    case RDMA_CM_EVENT_CONNECT_ERROR:
    case RDMA_CM_EVENT_REJECTED: fail(event_error(event.type, event.status, kind_.is_siw)); return;
    case RDMA_CM_EVENT_DISCONNECTED: fail(errc::peer_closed); return;
    case RDMA_CM_EVENT_ADDR_CHANGE:
        // A bond has changed its port. The connection may well go on, and only the client can make a new one.
        if (role_ == role::client) { fail(errc::device_removed); }
        return;
    case RDMA_CM_EVENT_DEVICE_REMOVAL: fail(errc::device_removed); return;
    default: return;
    }
}

void connection::set_up_device() {
    if (const std::error_code error = open_device()) {
        fail(error);
        return;
    }
    stage_ = stage::resolved;
    events_.on_resolved();
}

std::error_code connection::open_device() {
    if (const std::error_code error = renew_context(*objects_->endpoint.id)) { return error; }
    ibv_context& device = *objects_->endpoint.id->verbs;
    auto facts = shared_->facts_of(device, role_);
    if (!facts) { return facts.error(); }
    facts_ = std::move(*facts);
    objects_->lease = shared_->lease(device, facts_);
    if (objects_->lease) {
        lease_timer_ = loop_.make_timer([this] { check_lease(); });
        check_lease();
        if (stage_ == stage::failed) { return failure_; }
    }
    auto kind = classify(facts_, role_, shared_->strategy());
    if (!kind) { return kind.error(); }
    kind_ = std::move(*kind);
    const auto pd = shared_->domain_for(device, kind_.shares_domain);
    if (!pd) { return pd.error(); }

    objects_->pd = *pd;
    mrs_.emplace(*pd);
    rkeys_.emplace(*mrs_, kind_);
    return {};
}

void connection::check_lease() noexcept {
    if (!objects_->lease->is_removed()) {
        lease_timer_->set(loop_.now() + lease_interval);
        return;
    }
    shared_->forget_removed();
    fail(errc::device_removed);
}

void connection::connect_on_helper(const rdma_conn_param& param, std::span<const std::byte> private_data) {
    loop_.run_blocking(
        [objects = objects_, own = param, data = std::vector(private_data.begin(), private_data.end())]() mutable {
            own.private_data = data.data();
            if (::rdma_connect(objects->endpoint.id.get(), &own) != 0) { objects->connect_error = errno; }
        },
        [objects = objects_] {
            if (objects->owner != nullptr) {
                objects->owner->on_connect_returned();
            } else {
                objects->work.reset();  // The helper may hold `objects` last, and the poll group belongs to the loop.
            }
        });
    connect_blocks_ = true;
}

void connection::on_connect_returned() noexcept {
    connect_blocks_ = false;
    if (objects_->connect_error != 0) { fail(handshake_error(objects_->connect_error, kind_.is_siw)); }
    for (cm_event& each : std::exchange(early_events_, {})) { on_cm_event(each); }
}

void connection::fail(std::error_code cause) noexcept {
    if (stage_ >= stage::failed) { return; }
    failure_ = cause;
    stage_ = stage::failed;
    loop_.defer(pending_event_);
}

}  // namespace rpcrdma::detail::verbs
