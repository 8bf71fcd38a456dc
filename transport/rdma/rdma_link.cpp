#include "transport/rdma/rdma_link.hpp"

#include "transport/support/log.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// Linux's server sends replies up to this size inline, whatever threshold we name.
constexpr std::uint32_t min_receive_bytes = 4096;

/// Pools register whole slabs: the last of the Receives', and one each for Sends and the write pad.
constexpr std::size_t slab_slack_bytes = 3 * 128 * 1024;

constexpr std::uint32_t min_halved_depth = 32;

constexpr std::uint32_t whole_kib(std::uint32_t bytes) noexcept { return bytes / 1024 * 1024; }

}  // namespace

rdma_link::rdma_link(channel_context& context, user& events, const server_side& serving, const approach& by,
                     const opener& open)
    : context_{context},
      events_{events},
      serving_{serving},
      role_{serving.options != nullptr ? link_role::server : link_role::client},
      busy_{context, by.kind},
      connect_timer_{context.event_loop.make_timer([this] { on_connect_timeout(); })} {
    info_.local.scheme = info_.remote.scheme = by.kind;
    info_.verbs_failure = by.verbs_failure;
    connect_timer_->set(began_ + by.timeout);
    qp_ = open(*this);
}

void rdma_link::explain_memlock(std::size_t data_bytes) noexcept {
    if (std::exchange(explained_memlock_, true)) { return; }
    const std::size_t data_kib = (data_bytes + 1023) / 1024;
    log(context_.options.log, log_level::warning,
        "`ulimit -l` is too low: about {} KiB are needed, which is {} KiB for each connection with {} credits and {} "
        "KiB for the data of this call; every other call in flight adds its own",
        queue_bytes_ / 1024 + data_kib, queue_bytes_ / 1024, info_.credits, data_kib);
}

void rdma_link::close(std::error_code cause) noexcept {
    if (stage_ == stage::closed) { return; }
    if (cause == errc::memlock_exhausted) { explain_memlock(0); }
    if (!cause_) { cause_ = cause; }
    stop();
    context_.event_loop.defer(finish_closing_);
}

void rdma_link::stop() noexcept {
    stage_ = stage::closed;
    poll_.cancel();
    flush_.cancel();
    connect_timer_->cancel();
    stall_.cancel();
    idle_.stop();
    if (heartbeat_) { heartbeat_->stop(); }
    if (qp_) { qp_->close(); }
}

void rdma_link::on_failed(std::error_code cause) {
    cause_ = cause;
    if (stage_ == stage::open) {
        stage_ = stage::failed;
        guarded(*this, &rdma_link::drain, &rdma_link::close);
    }
    close(cause);
}

void rdma_link::on_connect_timeout() noexcept {
    const bool reached_port = info_.remote.scheme == transport::iwarp && stage_ == stage::establishing;
    close(reached_port ? errc::handshake_timed_out : errc::connect_timed_out);
}

void rdma_link::establish() {
    stage_ = stage::establishing;
    const connection_options& options = context_.options;
    const capabilities& caps = qp_->caps();
    // Hurrying an iWARP device would gain nothing, since `iwarp` takes the same way.
    if (!caps.completes_at_peer && info_.remote.scheme == transport::verbs) {
        connect_timer_->set(began_ + options.connect_timeout);
    }
    auto plan = plan_queues(options, caps);
    if (!plan) {
        close(errc::device_too_small);
        return;
    }
    const std::uint32_t receive_threshold = offered_receive_bytes();
    const std::uint32_t receive_bytes = std::max(receive_threshold, min_receive_bytes);
    queue_bytes_ = std::size_t{plan->sizes.receive_depth} * receive_bytes + slab_slack_bytes;
    queue_sizes wanted = plan->sizes;
    wanted.receive_bytes = receive_bytes;
    wanted.shared_receives = role_ == link_role::server ? serving_.options->shared_receives : 0;
    const auto granted = create_queues(wanted);
    if (!granted) {
        close(granted.error());
        return;
    }

    // One client alone must not empty a shared queue, which is filled again in batches.
    if (granted->shared_receives > 0) { plan->credits = std::clamp(granted->shared_receives / 2, 1U, plan->credits); }
    info_.credits = plan->credits;
    ours_ = {.send_bytes = whole_kib(options.inline_send_bytes),
             .receive_bytes = receive_threshold,
             .remote_invalidation =
                 options.remote_invalidation &&
                 (role_ == link_role::client ? caps.registration.takes_invalidation : caps.sends_invalidation)};
    info_.device = caps.device;
    info_.reverse_credits = plan->reverse_credits;
    info_.max_inline_data = granted->inline_bytes;
    info_.windows = caps.registration.binds_windows;
    queues_.emplace(*qp_, *plan, *granted, options, counts_);

    // The first message may follow the handshake at once.
    receive_queue& receives = queues_->receives;
    if (role_ == link_role::client) { receives.expect(direction::reply, 1); }
    if (serving_.is_one_of_many()) { receives.fit_batch(std::min(grant_pacer::first_window, plan->credits)); }
    const bool has_receive = receives.expect(direction::call, 1) > 0;
    std::error_code error = has_receive ? receives.flush() : receives.shortage();
    if (!error) { error = qp_->establish(encode_private_data(ours_)); }
    if (error) { close(error); }
}

/// A server knows by now what its client will send at most, and needs no larger Receives, unless they are shared.
std::uint32_t rdma_link::offered_receive_bytes() const noexcept {
    const std::uint32_t ours = whole_kib(context_.options.inline_receive_bytes);
    if (role_ == link_role::client || serving_.options->shared_receives > 0) { return ours; }
    const private_data theirs = decode_private_data(qp_->peer_private_data());
    const bool has_said = theirs != private_data{};
    return has_said ? std::min(ours, std::max(theirs.send_bytes, min_receive_bytes)) : ours;
}

/// No device tells its inline limit, or how a request's size limits their number. Each refuses what is too much.
result<queue_sizes> rdma_link::create_queues(queue_sizes wanted) {
    wanted.inline_bytes = context_.options.max_inline_data;
    for (;;) {
        auto granted = qp_->create_queues(wanted);
        if (granted || granted.error() == errc::memlock_exhausted || granted.error() == errc::queue_pair_failed) {
            return granted;
        }
        if (wanted.inline_bytes > 0) {
            wanted.inline_bytes = smaller_inline_size(wanted.inline_bytes);
        } else if (granted.error() == std::errc::invalid_argument && wanted.send_depth >= 2 * min_halved_depth) {
            wanted.inline_bytes = context_.options.max_inline_data;
            wanted.send_depth /= 2;
        } else {
            return granted;
        }
    }
}

void rdma_link::open() {
    connect_timer_->cancel();
    const connection_parameters& link = qp_->parameters();
    const agreement agreed = negotiate(ours_, decode_private_data(qp_->peer_private_data()));
    info_.local = link.local.as(info_.local.scheme);
    info_.remote = link.remote.as(info_.remote.scheme);
    info_.inline_send_bytes = agreed.send_threshold;
    info_.inline_receive_bytes = agreed.receive_threshold;
    info_.remote_invalidation = agreed.remote_invalidation;
    info_.crc = link.crc;
    info_.read_depth = role_ == link_role::server ? link.read_depth : 0;
    ++counts_.connections;
    if (!qp_->caps().finds_dead_peer && heartbeat::works_on(*qp_)) {
        heartbeat_.emplace(context_.event_loop, context_.options.stall_timeout, *qp_, queues_->ring,
                           std::bind_front(&rdma_link::on_beat, this));
    }

    stage_ = stage::open;
    busy_.note(true);
    flush_soon();
    events_.on_open(*queues_);
}

void rdma_link::poll() {
    armed_ = false;
    if (queues_->receives.is_resting()) [[unlikely]] {
        if (const auto error = queues_->receives.wake()) {
            close(error);
            return;
        }
    }
    const std::size_t count = deliver_batch();
    poll_again_ = count == batch_.size();
    busy_.note(count > 0);
    flush_soon();
}

std::size_t rdma_link::deliver_batch() {
    const std::size_t most = busy_.is_polling() ? std::min(batch_.size(), events_.max_completions()) : batch_.size();
    const std::size_t count = qp_->poll(std::span{batch_}.first(most));
    if (count == 0) { return 0; }
    context_.note_input();
    if (heartbeat_) { heartbeat_->on_completion(); }
    events_.on_completions(std::span{batch_}.first(count));
    return count;
}

/// Replies that came before the failure still count.
void rdma_link::drain() {
    while (stage_ == stage::failed && deliver_batch() > 0) {}
}

void rdma_link::post_now() {
    if (stage_ != stage::open) { return; }
    std::error_code error = queues_->receives.flush();
    if (!error) { error = queues_->ring.flush(); }
    if (error) { close(error); }
}

/// Posts what this turn has added, and then sees to it that the next completion is noticed.
void rdma_link::flush() {
    if (stage_ != stage::open) { return; }
    busy_.note(queues_->ring.has_waiting());
    post_now();
    if (stage_ != stage::open) { return; }
    stall_.note(queues_->ring.awaits_completion(), queues_->ring.retired());
    queues_->out.end_turn();
    idle_.note();
    book_receives();

    if (busy_.keeps_polling()) {
        qp_->disarm();
        armed_ = false;
        poll_again_ = true;
    }
    if (poll_again_) {
        poll_again_ = false;
        context_.event_loop.yield_to(poll_);
    } else if (!poll_.pending() && !armed_) {
        armed_ = true;
        qp_->arm();
    }
}

std::optional<std::uint64_t> rdma_link::awaited_progress() const noexcept {
    if (!is_open() || !stall_.awaited()) { return std::nullopt; }
    return queues_->ring.retired() + qp_->bytes_moved();
}

inline void rdma_link::book_receives() noexcept {
    if (const auto bytes = queues_->receives.take_new_size()) [[unlikely]] { receives_level_.set(*bytes); }
}

/// Gives back what the connection has not needed for a second. Returns whether the next tick may find more.
bool rdma_link::on_tick(bool was_used) noexcept {
    events_.on_tick(was_used);
    if (!was_used) {
        queues_->out.trim();
        queues_->ring.trim();
        if (role_ == link_role::server && qp_->rest()) { queues_->receives.rest(); }
        if (qp_->is_inside_message() && !stall_.awaited()) { stall_.note(true, qp_->bytes_moved()); }
    }
    const bool has_idle_receives = queues_->receives.trim(!was_used);
    const bool has_idle_blocks = queues_->memory.trim();
    const bool has_idle_chunks = queues_->open_memory && queues_->open_memory->trim();
    book_receives();
    return has_idle_receives || has_idle_blocks || has_idle_chunks;
}

void rdma_link::on_beat(std::error_code failure) noexcept {
    if (failure) {
        close(failure);
    } else if (queues_->ring.has_waiting()) {
        flush_soon();
    }
}

void rdma_link::finish_closing() noexcept {
    if (queues_) { queues_->ring.clear(); }
    events_.on_closed(cause_);
}

}  // namespace rpcrdma::detail
