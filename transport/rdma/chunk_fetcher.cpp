#include "transport/rdma/chunk_fetcher.hpp"

#include "transport/rpc/channel.hpp"
#include "transport/support/log.hpp"
#include "transport/support/trace.hpp"
#include "xdr/src/arena_state.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

// Nobody tells us when the application or another connection gives memory back, so a shortage is looked at again.
constexpr std::chrono::milliseconds retry_interval{5};
/// A shortage holds the other connections' fetches up for this long: if they hold chunks, and if they do not.
constexpr std::chrono::milliseconds long_patience{2000};
constexpr std::chrono::milliseconds short_patience{100};

std::size_t bytes_to_fetch(const received_call& call) noexcept {
    std::size_t total = 0;
    for (const read_chunk& chunk : call.read_chunks) { total += chunk.length; }
    return total;
}

}  // namespace

chunk_fetcher::chunk_fetcher(const channel_context& context, const fetch_options& options, rdma_link& link,
                             rdma_queues& queues, const credit_grant& grant, receiver on_done)
    : context_{context},
      options_{options},
      link_{link},
      qp_{queues.qp},
      ring_{queues.ring},
      counts_{queues.counts},
      grant_{grant},
      on_done_{std::move(on_done)},
      peer_can_rewrite_{qp_.caps().exposes_read_sinks},
      memory_{peer_can_rewrite_ ? xdr::pool{{.max_bytes = context.options.max_pool_bytes}} : context.memory} {}

chunk_fetcher::~chunk_fetcher() {
    if (!retry_) { return; }
    options_.budget.leave(place_);
    options_.budget.give_back(charged_bytes_);
}

void chunk_fetcher::give_back(std::size_t bytes) noexcept {
    charged_bytes_ -= bytes;
    options_.budget.give_back(bytes);
    if (shortage_since_) { place_.on_turn->signal(); }
}

void chunk_fetcher::add(std::unique_ptr<received_call> call) {
    if (!retry_) {
        const auto go_on = [this] {
            try {
                start_waiting();
            } catch (...) { link_.close(caught_error()); }
        };
        place_.on_turn = context_.event_loop.make_wakeup(go_on);
        retry_ = context_.event_loop.make_timer(go_on);
    }
    waiting_.push(std::move(call));
    start_waiting();
    if (!waiting_.empty()) { ++counts_.memory_waits; }
}

/// Reads complete in order, so it is the oldest call that is now whole.
void chunk_fetcher::on_retired() {
    std::unique_ptr<received_call> call = fetching_.pop();
    fetching_bytes_ -= bytes_to_fetch(*call);
    if (peer_can_rewrite_ && call->fixed.type == message_type::nomsg) {
        // What is parsed must not change meanwhile.
        call->message.stream = xdr::bytes::copy_of(call->message.stream.span());
        counts_.copied_bytes += call->message.stream.size();
    }
    on_done_(std::move(call), {});
}

void chunk_fetcher::start_waiting() {
    while (!waiting_.empty() && link_.is_open()) {
        const std::size_t size = bytes_to_fetch(*waiting_.front());
        if (!fetching_.empty() && fetching_bytes_ + size > options_.max_fetch_bytes) { return; }
        fetch_budget& budget = options_.budget;
        if (!budget.take(place_, size)) { return; }
        charged_bytes_ += size;
        const std::error_code error = choose_sinks(*waiting_.front());
        if (error) {
            const bool tries_again = wait_out(error, size);
            if (tries_again) { return; }
        }
        budget.leave(place_);
        shortage_since_.reset();
        if (error == errc::memlock_exhausted) { link_.explain_memlock(size); }
        if (!error) {
            waiting_.front()->charged_bytes = size;
            post_reads(*waiting_.front());
        }
        sinks_.clear();

        if (error || size == 0) {
            on_done_(waiting_.pop(), error);
        } else {
            fetching_bytes_ += size;
            fetching_.push(waiting_.pop());
        }
    }
}

/// Gives back the budget of the first waiting call, which found no memory. Returns whether it is to try again later.
bool chunk_fetcher::wait_out(std::error_code shortage, std::size_t size) {
    fetch_budget& budget = options_.budget;
    charged_bytes_ -= size;
    const bool others_hold = budget.put_back(place_, size);
    const time_point now = context_.event_loop.now();
    shortage_since_ = shortage_since_.value_or(now);
    if (is_shortage(shortage) && now - *shortage_since_ < (others_hold ? long_patience : short_patience)) {
        retry_->set(now + retry_interval);
        return true;
    }
    // What this connection holds comes back with an event, and is waited for without holding up the others.
    budget.leave(place_);
    return grant_.active() > waiting_.size() || ring_.holds_memory();
}

/// After an error it goes on where it stopped, so the application is asked once for each chunk.
std::error_code chunk_fetcher::choose_sinks(const received_call& call) {
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        const bool is_new = index == sinks_.size();
        if (is_new) { sinks_.emplace_back(); }
        sink& next = sinks_[index];
        if (chunk.length == 0 || next.lkey) { continue; }

        const xdr::bytes chosen = is_new ? ask_application(call, chunk) : xdr::bytes{};
        if (!chosen.empty()) { static_cast<void>(register_sink(chosen, next)); }
        if (next.lkey) { continue; }
        const result<xdr::bytes> own = take_from(memory_, chunk.length);
        if (!own) { return own.error(); }
        if (const auto error = register_sink(*own, next)) { return error; }
    }
    return {};
}

std::error_code chunk_fetcher::register_sink(const xdr::bytes& memory, sink& made) {
    const result<std::uint32_t> lkey = qp_.register_local(memory, local_use::read_sink);
    if (lkey) { made = {memory, *lkey}; }
    return lkey.error();
}

/// Returns nothing unless the application names memory that will do.
xdr::bytes chunk_fetcher::ask_application(const received_call& call, const read_chunk& chunk) const {
    const chunk_placer& place = options_.place_chunk;
    if (!place || peer_can_rewrite_ || call.fixed.type != message_type::msg) { return {}; }
    xdr::message before{.stream = call.message.stream.first(chunk.offset)};
    call_header header;
    if (take_call_header(before, header) != call_fault::none) { return {}; }

    const call_target& target = header.target;
    xdr::bytes chosen;
    run_callback(context_.options.log, "place_chunk", [&] {
        chosen = place({target.program, target.version, target.procedure, before.stream.span(), chunk.length});
    });
    const bool reachable = !qp_.caps().needs_lkeys || arena_of(chosen) != nullptr;
    return reachable && chosen.size() >= chunk.length ? chosen.first(chunk.length) : xdr::bytes{};
}

void chunk_fetcher::post_reads(received_call& call) {
    std::size_t left = bytes_to_fetch(call);
    RPCRDMA_TRACE(fetch_started, call.fixed.xid, left);
    for (std::size_t index = 0; index < call.read_chunks.size(); ++index) {
        const read_chunk& chunk = call.read_chunks[index];
        sink& target = sinks_[index];
        std::byte* next = target.memory.data();
        if (chunk.position == 0) {
            call.message.stream = std::move(target.memory);
        } else {
            call.message.items.push_back(
                {std::move(target.memory), xdr::placed_item::route::read_chunk, chunk.offset, chunk.position});
        }
        for (const auto& [position, source] : chunk.segments) {
            if (source.length == 0) { continue; }
            left -= source.length;
            ring_.add_read({next, source.length, *target.lkey}, source.handle, source.offset,
                           left == 0 ? this : nullptr);
            next += source.length;
        }
    }
    link_.flush_soon();
}

}  // namespace rpcrdma::detail
