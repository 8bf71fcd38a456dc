#include "transport/src/rdma_link.hpp"

#include "transport/src/log.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <bit>

namespace rpcrdma::detail {
namespace {

/// Linux's server sends replies up to this size inline, whatever threshold we name.
constexpr std::uint32_t min_receive_bytes = 4096;

/// Pools register whole slabs: the last of the Receives', and one each for Sends and the write pad.
constexpr std::size_t slab_slack_bytes = 3 * 128 * 1024;

constexpr std::uint32_t whole_kib(std::uint32_t bytes) noexcept { return bytes / 1024 * 1024; }

}  // namespace

rdma_link::rdma_link(channel_context& context, user& events, link_role role, transport kind, const opener& open)
    : context_{context},
      events_{events},
      role_{role},
      busy_{context, kind},
      memory_{{.max_bytes = context.options.max_pool_bytes}},
      connect_timer_{context.home.make_timer([this] { on_connect_timeout(); })} {
    info_.local.scheme = info_.remote.scheme = kind;
    connect_timer_->set(context.home.now() + context.options.connect_timeout);
    device_ = open(*this);
}

std::uint32_t rdma_link::refill(std::uint32_t messages) {
    const std::uint32_t all = expected_[0] + expected_[1];
    if (const auto error = receives_->reserve(all + spare_receives)) [[unlikely]] {
        shortage_ = error;
        const std::uint32_t missing = all - std::min(all, receives_->available());
        return messages - std::min(messages, missing);
    }
    return messages;
}

void rdma_link::explain_memlock(std::size_t data_bytes) noexcept {
    if (std::exchange(explained_memlock_, true)) { return; }
    const std::size_t data_kib = (data_bytes + 1023) / 1024;
    log(context_.options.log, log_level::warning,
        "`ulimit -l` is too low: about {} KiB are needed, which is {} KiB for each connection with {} credits and {} "
        "KiB "
        "for the data of this call; every other call in flight adds its own",
        queue_bytes_ / 1024 + data_kib, queue_bytes_ / 1024, info_.credits, data_kib);
}

void rdma_link::close(std::error_code cause) noexcept {
    if (stage_ == stage::closed) { return; }
    if (cause == errc::memlock_exhausted) { explain_memlock(0); }
    if (!cause_) { cause_ = cause; }
    stop();
    context_.home.defer(finish_closing_);
}

void rdma_link::stop() noexcept {
    stage_ = stage::closed;
    poll_.cancel();
    settle_.cancel();
    connect_timer_->cancel();
    stall_.cancel();
    if (device_) { device_->close(); }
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
    const abilities& able = device_->device();
    const auto plan = plan_queues(options, able);
    if (!plan) { return close(errc::device_too_small); }
    const std::uint32_t receive_bytes = std::max(whole_kib(options.inline_receive_bytes), min_receive_bytes);
    queue_bytes_ = std::size_t{plan->sizes.receive_depth} * std::bit_ceil(receive_bytes) + slab_slack_bytes;
    info_.credits = plan->credits;
    const auto granted = create_queues(plan->sizes);
    if (!granted) { return close(granted.error()); }

    ours_ = {.send_bytes = whole_kib(options.inline_send_bytes),
             .receive_bytes = whole_kib(options.inline_receive_bytes),
             .remote_invalidation = options.remote_invalidation &&
                                    (role_ == link_role::client ? able.takes_invalidation : able.sends_invalidation)};
    info_.device = able.device;
    info_.reverse_credits = plan->reverse_credits;
    info_.max_inline_data = granted->inline_bytes;
    info_.windows = able.binds_windows;
    receives_.emplace(*device_, *plan, receive_bytes, options.max_pool_bytes, tally_);
    ring_.emplace(*device_, plan->sizes.send_depth, tally_);
    sender_.emplace(*device_, *ring_, *granted, memory_, tally_);

    // The first message may follow the handshake at once.
    if (role_ == link_role::client) { expect(direction::reply, 1); }
    if (expect(direction::call, 1) == 0) { return close(shortage_); }
    std::error_code error = receives_->flush();
    if (!error) { error = device_->establish(encode_private_data(ours_)); }
    if (error) { close(error); }
}

/// No device tells its inline limit, and each refuses a queue pair that asks for more.
result<queue_sizes> rdma_link::create_queues(queue_sizes wanted) {
    wanted.inline_bytes = context_.options.max_inline_data;
    for (;;) {
        auto granted = device_->create_queues(wanted);
        if (granted || wanted.inline_bytes == 0) { return granted; }
        wanted.inline_bytes = smaller_inline_size(wanted.inline_bytes);
    }
}

void rdma_link::open() {
    connect_timer_->cancel();
    const link_state& link = device_->link();
    const agreement agreed = negotiate(ours_, decode_private_data(device_->peer_private_data()));
    info_.local = link.local.as(info_.local.scheme);
    info_.remote = link.remote.as(info_.remote.scheme);
    info_.inline_send_bytes = agreed.send_threshold;
    info_.inline_receive_bytes = agreed.receive_threshold;
    info_.remote_invalidation = agreed.remote_invalidation;
    info_.crc = link.crc;
    ++tally_.connections;

    stage_ = stage::open;
    busy_.note(true);
    post_soon();
    events_.on_open();
}

void rdma_link::poll() {
    armed_ = false;
    const std::size_t count = deliver_batch();
    poll_again_ = count == batch_.size();
    busy_.note(count > 0);
    if (stage_ == stage::open) { post_soon(); }
}

std::size_t rdma_link::deliver_batch() {
    const std::size_t count = device_->poll(batch_);
    if (count > 0) { events_.on_completions(std::span{batch_}.first(count)); }
    return count;
}

/// Replies that came before the failure still count.
void rdma_link::drain() {
    while (stage_ == stage::failed && deliver_batch() > 0) {}
}

/// Posts what this turn has added, and then sees to it that the next completion is noticed.
void rdma_link::settle() {
    if (stage_ != stage::open) { return; }
    busy_.note(ring_->has_waiting());
    std::error_code error = receives_->flush();
    if (!error) { error = ring_->flush(); }
    if (error) { return close(error); }
    stall_.note(ring_->awaits_completion(), ring_->retired());

    if (busy_.keeps_polling()) {
        device_->disarm();
        armed_ = false;
        poll_again_ = true;
    }
    if (std::exchange(poll_again_, false)) {
        context_.home.yield_to(poll_);
    } else if (!poll_.pending() && !std::exchange(armed_, true)) {
        device_->arm();
    }
}

void rdma_link::finish_closing() noexcept {
    if (ring_) { ring_->clear(); }
    events_.on_closed(cause_);
}

}  // namespace rpcrdma::detail
