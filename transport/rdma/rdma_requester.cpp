#include "transport/rdma/rdma_requester.hpp"

#include "rpcrdma/src/reassembly.hpp"
#include "rpcrdma/src/reduction.hpp"
#include "transport/rdma/chunk_counts.hpp"
#include "transport/support/log.hpp"
#include "xdr/src/encoder_access.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

constexpr std::chrono::seconds late_reply_patience{1};

/// Whether the chunk encoder would certainly give the call no chunk. Each DDP-eligible result may add a pad of 3 bytes.
bool fits_inline(const outgoing_call& call, std::size_t size, const connection_info& info) noexcept {
    return min_header_bytes + size <= info.inline_send_bytes &&
           min_header_bytes + call.max_reply_bytes + 3 * max_eligible_results <= info.inline_receive_bytes;
}

}  // namespace

rdma_requester::rdma_requester(const channel_context& context, rdma_link& link, rdma_queues& queues,
                               std::uint32_t credits)
    : context_{context},
      link_{link},
      info_{link.info()},
      receives_{queues.receives},
      ring_{queues.ring},
      sender_{queues.out},
      counts_{queues.counts},
      window_{credits},
      engine_{queues.qp, queues.ring, queues.qp.caps().registration},
      by_xid_{credits} {}

rdma_requester::~rdma_requester() {
    for (exchange& each : exchanges_) { release_chunks(each.chunks); }
    static_cast<void>(engine_.deregister(write_pad_));
}

std::error_code rdma_requester::enable_chunks(const chunk_options& options, const rdma_queues& queues) {
    encoder_settings settings{.call_threshold = info_.inline_send_bytes,
                              .reply_threshold = info_.inline_receive_bytes,
                              .all_forms = options.all_chunk_forms,
                              .copy_threshold = info_.windows ? context_.options.copy_threshold : 0,
                              .open_memory = queues.open_memory ? &*queues.open_memory : nullptr};
    if (options.write_pad) {
        write_pad_memory_ = queues.memory.take(xdr::word_bytes);
        const auto error = engine_.register_range(write_pad_, cursor{write_pad_memory_}, remote_access::write, 0,
                                                  [&](const segment& made) { settings.write_pad = made; });
        if (error) { return error; }
        engine_.bind(write_pad_);
    }
    encoder_.emplace(engine_, queues.memory, settings);
    return {};
}

// Sending a call

std::error_code rdma_requester::send(outgoing_call& call) noexcept try {
    assert(has_room());
    exchange*& place = by_xid_.place_of(call.shape.xid);
    if (place != nullptr) { return errc::xid_in_use; }
    exchange& next = next_exchange();
    // The reply's Receive is posted before the call's Send.
    const std::uint32_t replies = window_.in_flight() + 1;
    if (link_.role() == link_role::server) [[unlikely]] {
        // The Receives that seem spare may back a larger grant, which the client does not know to have shrunk.
        if (const auto error = receives_.replace_one()) { return error; }
    }
    if (receives_.expect(direction::reply, replies) < replies) [[unlikely]] {
        if (receives_.shortage() == errc::memlock_exhausted) { link_.explain_memlock(0); }
        return receives_.shortage();
    }

    // Fast path: a small call in one piece, with a small reply, needs neither the chunk encoder nor a fence.
    const std::span<const std::byte> flat = encoder_access::flat(call.message);
    if (use_fast_paths && sender::would_copy(flat) && fits_inline(call, flat.size(), info_)) [[likely]] {
        if (!sender_.send_chunkless(call.shape.xid, window_.requested(), flat)) [[unlikely]] {
            link_.close(sender_.shortage());
            return sender_.shortage();
        }
        ++counts_.inline_calls;
    } else if (const std::error_code error = encode_and_post(call, next)) {
        release_chunks(next.chunks);
        return error;
    }
    track(call, next, place);
    return {};
} catch (...) { return caught_error(); }

/// Returns a record that is `done`. It stays on the free list until track().
inline rdma_requester::exchange& rdma_requester::next_exchange() {
    if (free_.empty()) [[unlikely]] {
        free_.reserve(2 * exchanges_.size() + 1);  // With room for all, giving one back cannot fail.
        free_.push_back(&exchanges_.emplace_back(*this));
    }
    return *free_.back();
}

[[gnu::noinline]] std::error_code rdma_requester::encode_and_post(outgoing_call& call, exchange& next) noexcept {
    std::error_code error = catching([&] { return encode(call, next.chunks); });
    if (error == errc::memlock_exhausted) { link_.explain_memlock(call.message.size() + call.max_reply_bytes); }
    if (error) { return error; }

    error = catching([&] { return post(call.shape.xid, next); });
    // Some of the call's work requests may be in the ring, and only closing takes those back.
    if (error) { link_.close(error); }
    return error;
}

std::error_code rdma_requester::encode(outgoing_call& call, call_chunks& chunks) {
    const xdr::buffer& message = call.message.finish();
    if (!encoder_) {
        if (min_header_bytes + message.size() > info_.inline_send_bytes) { return errc::callback_too_large; }
        chunks.payload = all_of(message);
        return {};
    }
    if (const auto error = encoder_->encode(message, call.shape, chunks)) { return error; }
    return chunks.lists.entries() <= max_header_entries ? std::error_code{} : errc::too_many_segments;
}

std::error_code rdma_requester::post(std::uint32_t xid, exchange& next) {
    call_chunks& chunks = next.chunks;
    engine_.bind(chunks.registrations);
    const fixed_header fixed{.xid = xid, .credits = window_.requested(), .type = chunks.type};
    const result<payload_use> use = sender_.send(fixed, chunks.lists, chunks.payload);
    if (!use) { return use.error(); }
    if (*use == payload_use::gathered) { fence_after_last_request(next); }

    count_form(chunks.type, chunks.lists, counts_);
    counts_.registrations += chunks.registrations.size();
    for (const call_chunks::source& each : chunks.sources) { counts_.copied_bytes += each.copy.size(); }
    return {};
}

/// Records the call whose Send is the last request in the ring. `place` is where its XID goes in the table.
inline void rdma_requester::track(outgoing_call& call, exchange& sent, exchange*& place) noexcept {
    assert(free_.back() == &sent);
    free_.pop_back();
    sent.advance(call_event::sent);
    sent.xid = call.shape.xid;
    sent.send_wr_id = ring_.next_wr_id() - 1;
    sent.call = &call;
    call.channel_state = &sent;
    by_xid_.add(place, sent);
    window_.on_call();
    link_.flush_soon();
}

void rdma_requester::count_wait() noexcept {
    if (window_.has_room()) {
        ++counts_.memory_waits;
    } else if (window_.limit() < window_.requested()) {
        ++counts_.credit_waits;
    } else {
        ++counts_.slot_waits;
    }
}

// Taking its reply

void rdma_requester::on_reply(const parsed_header& header, const chunk_lists& lists, xdr::bytes payload,
                              std::optional<std::uint32_t> invalidated) {
    exchange* const sent = match(header, payload);
    if (invalidated &&
        (sent == nullptr || !link_.offered_invalidation() || !sent->chunks.registrations.holds(*invalidated))) {
        link_.close(errc::peer_invalidated_wrong_key);
        return;
    }
    if (sent == nullptr) {
        ++counts_.bad_messages;
        log(context_.options.log, log_level::debug, "dropped a message with XID {:#x} that answers no call",
            header.fixed.xid);
        receives_.expect(direction::reply, window_.in_flight());
        return;
    }

    if (sent->state == call_state::awaiting_reply) { take_results(*sent, header, lists, std::move(payload)); }
    by_xid_.remove(by_xid_.place_of(sent->xid));
    window_.on_reply(sent->outcome.error == errc::bad_reply ? window_.limit() : header.fixed.credits);
    ++replies_;
    sent->advance(call_event::replied);

    if (sent->state == call_state::done) {
        --abandoned_;
        free_.push_back(sent);
    } else {
        if (invalidated) { ++counts_.remote_invalidations; }
        if (engine_.invalidate(sent->chunks.registrations, invalidated)) { fence_after_last_request(*sent); }
    }
    close_if_window_abandoned();
    if (sent->state == call_state::fencing && is_fenced(*sent)) {
        finish(*sent, call_event::fenced);
    } else {
        caller_->on_room();
    }
}

rdma_requester::exchange* rdma_requester::match(const parsed_header& header, const xdr::bytes& payload) noexcept {
    if (header.fault != header_fault::none) { return nullptr; }
    if (header.fixed.type == message_type::msg) {
        const auto start = peek_start(payload.span());
        if (!start || start->way != direction::reply || start->xid != header.fixed.xid) { return nullptr; }
    }
    return by_xid_.place_of(header.fixed.xid);
}

void rdma_requester::take_results(exchange& sent, const parsed_header& header, const chunk_lists& lists,
                                  xdr::bytes payload) const {
    call_outcome& outcome = sent.outcome;
    if (header.fixed.type == message_type::error) {
        outcome.error = header.error == error_type::version ? errc::wrong_transport_version : errc::chunk_error;
        outcome.header.versions = header.versions;
    } else if (!assemble_reply(sent.chunks, sent.call->shape.into, header.fixed.type, lists, std::move(payload),
                               outcome.results)) {
        ++counts_.bad_messages;
        outcome.error = errc::bad_reply;
    } else {
        count_reply(header.fixed.type, lists, counts_);
        if (sent.chunks.registrations.empty()) { return; }
        try {
            counts_.copied_bytes +=
                encoder_->copy_out(sent.chunks, sent.call->shape.into, header.fixed.type, outcome.results);
        } catch (const std::bad_alloc&) { outcome = {.error = errc::results_dropped, .header = {}, .results = {}}; }
    }
}

// The fence

/// The send queue completes in order, so one wr_id stands for the Send and for any invalidations after it.
void rdma_requester::fence_after_last_request(exchange& sent) {
    sent.fence_wr_id = ring_.next_wr_id();
    ring_.tell_after_last(sent);
}

void rdma_requester::finish_if_fenced(exchange& sent) noexcept {
    if (sent.state == call_state::fencing && is_fenced(sent)) { finish(sent, call_event::fenced); }
}

/// Deregisters the call's memory, and only then gives the call back.
void rdma_requester::finish(exchange& sent, call_event event) noexcept {
    release_chunks(sent.chunks);
    sent.advance(event);
    call_outcome outcome = std::exchange(sent.outcome, {});
    free_.push_back(&sent);
    caller_->on_ended(*sent.call, outcome);
}

void rdma_requester::release_chunks(call_chunks& chunks) noexcept {
    counts_.local_invalidations += chunks.registrations.left_to_us();
    if (const auto error = engine_.deregister(chunks.registrations)) { link_.close(error); }
    chunks.clear();
}

// Ending without a reply

void rdma_requester::abandon(outgoing_call& call) noexcept {
    exchange& sent = *static_cast<exchange*>(call.channel_state);
    if (!is_fenced(sent) || !engine_.can_revoke(sent.chunks.registrations)) { link_.close(errc::chunks_abandoned); }
    release_chunks(sent.chunks);
    sent.outcome = {};
    sent.advance(call_event::abandoned);
    if (sent.state == call_state::abandoned) {
        ++abandoned_;
    } else {
        free_.push_back(&sent);
    }
    close_if_window_abandoned();
}

void rdma_requester::end_all(std::error_code cause) noexcept {
    for (exchange& each : exchanges_) {
        switch (each.state) {
        case call_state::awaiting_reply:
            each.outcome.error = ring_.is_posted(each.send_wr_id) ? cause : errc::closed_unsent;
            finish(each, call_event::closed);
            break;
        case call_state::fencing: finish(each, call_event::closed); break;  // The call keeps its reply.
        case call_state::abandoned: each.advance(call_event::closed); break;
        case call_state::done: break;
        }
    }
}

bool rdma_requester::is_window_abandoned() const noexcept {
    return abandoned_ == window_.in_flight() && !window_.has_room();
}

/// Only a new connection brings back the credits of calls that are never answered (RFC 8166, section 3.3.1).
void rdma_requester::close_if_window_abandoned() noexcept {
    if (link_.role() == link_role::client && is_window_abandoned()) { link_.close(errc::window_abandoned); }
}

/// Closing costs a server its client's calls, so the server waits for a late reply until another callback has waited a
/// while.
void rdma_requester::recover_credits() noexcept try {
    if (late_reply_timer_ || !link_.is_open() || !is_window_abandoned()) { return; }
    late_reply_timer_ = context_.event_loop.make_timer([this] {
        if (is_window_abandoned()) { link_.close(errc::window_abandoned); }
        late_reply_timer_.reset();
    });
    late_reply_timer_->set(context_.event_loop.now() + late_reply_patience);
} catch (...) { link_.close(caught_error()); }

}  // namespace rpcrdma::detail
