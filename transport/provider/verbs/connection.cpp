#include "transport/provider/verbs/connection.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <climits>

namespace rpcrdma::detail::verbs {
namespace {

constexpr std::uint32_t max_read_depth = 128;
/// The largest retry count that the three bits hold. As the receiver-not-ready (RNR) count it means "for ever".
constexpr std::uint8_t max_retries = 7;
/// InfiniBand's reason for a rejection that the listening application made itself.
constexpr int consumer_rejected = 28;

int milliseconds_of(std::chrono::milliseconds span) noexcept {
    return static_cast<int>(std::min<std::chrono::milliseconds::rep>(span.count(), INT_MAX));
}

/// A failed event's status is a negated errno or, on InfiniBand and RoCE, a positive reason.
std::error_code cause_of(const cm_event& event) noexcept {
    if (event.type == RDMA_CM_EVENT_REJECTED && event.status > 0) {
        return event.status == consumer_rejected ? errc::connection_rejected : errc::connection_refused;
    }
    const bool resolving = event.type == RDMA_CM_EVENT_ADDR_ERROR || event.type == RDMA_CM_EVENT_ROUTE_ERROR;
    if (event.status >= 0 || (resolving && event.status == -ETIMEDOUT)) { return errc::no_route; }
    return address_error(-event.status);
}

}  // namespace

connection::connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared,
                       const socket_address& server)
    : loop_{event_loop}, events_{events}, shared_{std::move(shared)}, role_{role::client} {
    shared_->forget_removed();
    if (const auto error = catching([&] { return start_connecting(server); })) { fail(error); }
}

connection::connection(loop& event_loop, observer& events, std::shared_ptr<shared_state> shared, cm_endpoint client,
                       cm_event request)
    : loop_{event_loop},
      events_{events},
      shared_{std::move(shared)},
      role_{role::server},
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
    auto group = shared_->poll_group_for(loop_, *id.verbs, facts_.max_completions);
    if (!group) { return group.error(); }
    auto made = queues::create(id, objects_->pd, std::move(*group), asked, kind_);
    if (!made) { return made.error(); }
    objects_->work = std::move(*made);
    return objects_->work->granted();
}

std::error_code connection::establish(std::span<const std::byte> private_data) {
    if (stage_ != stage::resolved) { return failure_; }
    stage_ = stage::establishing;
    rdma_conn_param param{};
    param.private_data = private_data.data();
    param.private_data_len = static_cast<std::uint8_t>(private_data.size());
    param.retry_count = max_retries;
    param.rnr_retry_count = max_retries;  // This governs the peer's Sends.
    rdma_cm_id* id = objects_->endpoint.id.get();

    // Only a responder reads (RFC 8166, section 3.1).
    if (role_ == role::server) {
        parameters_.read_depth = std::min({parameters_.read_depth, facts_.max_outbound_reads, max_read_depth});
        param.initiator_depth = static_cast<std::uint8_t>(parameters_.read_depth);
        answered_ = true;
        if (::rdma_accept(id, &param) != 0) { return last_error(); }
        objects_->work->shorten_rnr_wait();
        return {};
    }
    param.responder_resources = static_cast<std::uint8_t>(std::min(facts_.max_inbound_reads, max_read_depth));
    if (kind_.is_siw) {
        connect_on_helper(param, private_data);
        return {};
    }
    return ::rdma_connect(id, &param) == 0 ? std::error_code{} : address_error(errno);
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
    } else if (objects_->work && !connect_blocks_) {
        ::rdma_disconnect(id);
    }
    if (objects_->work) { objects_->work->stop(); }
    if (rkeys_) { rkeys_->free_windows(); }
    objects_->owner = nullptr;
    if (objects_->work) { objects_->work->close(connect_blocks_); }
    if (!connect_blocks_) { objects_->work.reset(); }
}

std::error_code connection::start_connecting(const socket_address& server) {
    auto channel = shared_->cm_channel_for(loop_);
    if (!channel) { return channel.error(); }
    auto endpoint = cm_endpoint::create((*channel)->handle());
    if (!endpoint) { return endpoint.error(); }
    objects_ = std::make_shared<device_objects>(device_objects{nullptr, std::move(*endpoint), nullptr, nullptr, this});
    rdma_cm_id* id = objects_->endpoint.id.get();
    cm_ = std::move(*channel);
    cm_->join(id, *this);
    const int status = ::rdma_resolve_addr(id, nullptr, const_cast<sockaddr*>(server.data()),
                                           milliseconds_of(shared_->resolve_timeout()));
    return status == 0 ? std::error_code{} : address_error(errno);
}

/// Moves a client's id from its listener's channel to that of this loop.
std::error_code connection::take_over() {
    auto channel = shared_->cm_channel_for(loop_);
    if (!channel) { return channel.error(); }
    cm_ = std::move(*channel);
    cm_->join(objects_->endpoint.id.get(), *this);
    return objects_->endpoint.migrate(cm_->handle());
}

void connection::on_pending_event() {
    if (stage_ == stage::resolving) {
        set_up_device();
    } else if (stage_ == stage::failed) {
        stage_ = stage::over;
        events_.on_failed(failure_);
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
    case RDMA_CM_EVENT_REJECTED: fail(cause_of(event)); return;
    case RDMA_CM_EVENT_DISCONNECTED: fail(errc::peer_closed); return;
    case RDMA_CM_EVENT_ADDR_CHANGE:
    case RDMA_CM_EVENT_DEVICE_REMOVAL: fail(errc::device_removed); return;
    default: return;
    }
}

void connection::set_up_device() {
    if (const std::error_code error = renew_context(*objects_->endpoint.id)) {
        fail(error);
        return;
    }
    ibv_context& device = *objects_->endpoint.id->verbs;
    objects_->lease = shared_->lease(device);
    if (objects_->lease) {
        lease_timer_ = loop_.make_timer([this] { check_lease(); });
        check_lease();
        if (stage_ == stage::failed) { return; }
    }
    auto facts = query_device(device);
    if (!facts) {
        fail(facts.error());
        return;
    }
    facts_ = std::move(*facts);
    auto kind = classify(facts_, role_, shared_->strategy());
    if (!kind) {
        fail(kind.error());
        return;
    }
    kind_ = std::move(*kind);
    const auto pd = shared_->domain_for(device, kind_.shares_domain);
    if (!pd) {
        fail(pd.error());
        return;
    }

    objects_->pd = *pd;
    mrs_.emplace(*pd);
    rkeys_.emplace(*mrs_, kind_);
    stage_ = stage::resolved;
    events_.on_resolved();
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
    if (objects_->connect_error != 0) { fail(address_error(objects_->connect_error)); }
    for (cm_event& each : std::exchange(early_events_, {})) { on_cm_event(each); }
}

void connection::fail(std::error_code cause) noexcept {
    if (stage_ >= stage::failed) { return; }
    failure_ = cause;
    stage_ = stage::failed;
    loop_.defer(pending_event_);
}

}  // namespace rpcrdma::detail::verbs
