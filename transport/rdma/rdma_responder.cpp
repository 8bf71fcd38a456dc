#include "transport/rdma/rdma_responder.hpp"

#include "rpcrdma/src/fast_path.hpp"
#include "transport/rdma/chunk_counts.hpp"
#include "transport/support/log.hpp"
#include "xdr/src/encoder_access.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

/// Whether the message gets no answer at all (RFC 8166, sections 4.5 and 4.6.2).
bool is_ignored(const parsed_header& header) noexcept {
    return header.fault == header_fault::too_short ||
           (header.fault != header_fault::wrong_version && header.fixed.type == message_type::done);
}

bool has_own_xid(const received_call& call) noexcept {
    const xdr::bytes& stream = call.message.stream;
    return stream.size() >= xdr::word_bytes && xdr::load<std::uint32_t>(stream.data()) == call.fixed.xid;
}

}  // namespace

rdma_responder::rdma_responder(const channel_context& context, rdma_link& link, rdma_queues& queues,
                               std::uint32_t credits, std::uint32_t own_credits)
    : context_{context},
      link_{link},
      info_{link.info()},
      qp_{queues.qp},
      receives_{queues.receives},
      ring_{queues.ring},
      sender_{queues.out},
      counts_{queues.counts},
      grant_{credits, own_credits},
      gate_{link.serving().charged, context.event_loop,
            [this] {
                try {
                    start_held_back();
                } catch (...) { link_.close(caught_error()); }
            }},
      drain_{link, queues} {
    if (link.role() == link_role::client) { return; }
    fetcher_.emplace(context, link, queues, grant_, std::bind_front(&rdma_responder::on_fetched, this));
    set_window(link.serving().is_one_of_many() ? grant_pacer::first_window : credits);
}

// Sizing the grant

void rdma_responder::widen_if_used() noexcept {
    const server_side& serving = link_.serving();
    if (!serving.is_one_of_many()) {
        set_window(grant_.limit());
    } else if (pacer_.wants_more(grant_, context_.event_loop.now())) {
        const std::uint32_t wider = std::min(2 * grant_.window(), grant_.limit());
        const std::uint32_t backed = std::min(wider, grant_.active() + receives_.available());
        const bool has_room =
            serving.charged->has_room(memory_use::receives, (wider - backed) * receives_.buffer_bytes());
        if (wider == backed || has_room) { set_window(wider); }
    }
}

void rdma_responder::set_window(std::uint32_t credits) noexcept {
    grant_.set_window(credits);
    receives_.fit_batch(grant_.window());
}

void rdma_responder::on_tick(bool was_used) noexcept {
    const std::uint64_t calls = counts_.inline_calls + counts_.read_chunk_calls + counts_.long_calls;
    const std::uint64_t recent = calls - std::exchange(calls_at_last_tick_, calls);
    if (link_.serving().is_one_of_many()) { set_window(grant_pacer::next_window(grant_, recent)); }
    if (fetcher_) { fetcher_->trim(); }
    if (was_used) { return; }
    free_.clear_and_dispose(std::default_delete<incoming_call>{});
    held_back_.shrink();
    behind_.shrink();
}

// Taking a call

void rdma_responder::on_call(const parsed_header& header, chunk_lists& lists, xdr::bytes payload) {
    if (!link_.is_open() || drain_.has_begun()) { return; }
    if (is_ignored(header)) {
        ++counts_.bad_messages;
        // Its Receive may have backed a grant that the requester is still using.
        if (const auto error = receives_.replace_one()) { link_.close(error); }
    } else if (is_overrun()) {
        link_.close(errc::peer_overran_credits);
    } else if (header.fault == header_fault::wrong_version) {
        send_error(header.fixed, error_type::version, "it is of another version");
    } else if (header.fault != header_fault::none) {
        send_error(header.fixed, error_type::chunk, "its header is malformed");
    } else if (!fetcher_ && !lists.empty()) {
        send_error(header.fixed, error_type::chunk, "it is a callback with chunks");
    } else {
        std::unique_ptr<received_call> call = take_free_call();
        call->fixed = header.fixed;
        call->arrival = ++arrivals_;
        if (!lists.empty()) { std::swap(call->lists, lists); }
        call->message.stream = std::move(payload);
        fetch(std::move(call));
    }
}

std::unique_ptr<received_call> rdma_responder::take_free_call() {
    if (free_.empty()) { free_.push_front(*new received_call{context_.memory, info_.inline_send_bytes}); }
    std::unique_ptr<received_call> call{&static_cast<received_call&>(free_.front())};
    free_.pop_front();
    count_call();
    return call;
}

/// Checks the Read list, and has its chunks fetched if it has any.
void rdma_responder::fetch(std::unique_ptr<received_call> call) {
    if (!plan_reads(call->fixed.type, call->lists.reads, call->message.stream.size(),
                    context_.options.max_message_bytes, call->read_chunks)) {
        refuse(std::move(call), "its Read list makes no message, or one above max_message_bytes");
    } else if (call->read_chunks.empty() && would_overtake(*call)) {
        behind_.push(std::move(call));
        fetcher_->set_calls_behind(behind_.size());
    } else if (call->read_chunks.empty()) {
        on_whole(std::move(call), {});
    } else if (qp_.parameters().read_depth == 0) {
        refuse(std::move(call), "it has a Read list, but its client takes no Reads");
    } else if (call->fixed.type == message_type::msg && !has_own_xid(*call)) {
        refuse(std::move(call), "its two XIDs differ");
    } else {
        ++being_fetched_;
        fetcher_->add(std::move(call));
    }
}

bool rdma_responder::uses_gss(std::span<const std::byte> call) noexcept {
    return call.size() >= call_head_bytes + xdr::word_bytes &&
           auth_flavor{xdr::load<std::uint32_t>(call.data() + call_head_bytes)} == auth_flavor::rpcsec_gss;
}

/// Only a call of RPCSEC_GSS's can move a sequence window (RFC 2203, section 5.3.3.1).
bool rdma_responder::would_overtake(const received_call& call) const noexcept {
    const received_call* const oldest = fetcher_ ? fetcher_->oldest() : nullptr;
    return oldest != nullptr && call.arrival > oldest->arrival + link_.serving().options->max_overtakers &&
           uses_gss(call.message.stream.span());
}

void rdma_responder::on_fetched(std::unique_ptr<received_call> call, std::error_code shortage) {
    --being_fetched_;
    on_whole(std::move(call), shortage);
    while (!behind_.empty() && !would_overtake(*behind_.front())) {
        fetcher_->set_calls_behind(behind_.size() - 1);
        on_whole(behind_.pop(), {});
    }
}

void rdma_responder::on_whole(std::unique_ptr<received_call> call, std::error_code shortage) {
    if (!link_.is_open()) { return; }
    if (shortage) {
        // ERR_CHUNK would blame the call, so it gets SYSTEM_ERR.
        log(context_.options.log, log_level::error, "cannot fetch the call {:#x}: {}", call->fixed.xid, shortage);
        call->encode_system_error(call->fixed.xid);
        answer(std::move(call));
    } else if (!has_own_xid(*call)) {
        refuse(std::move(call), "its two XIDs differ");
    } else {
        count_form(call->fixed.type, call->lists, counts_);
        if (holds_back()) {
            held_back_.push(std::move(call));
        } else {
            callee_->on_call(std::move(call));
        }
    }
}

void rdma_responder::start_held_back() {
    while (!held_back_.empty() && gate_.is_open() && link_.is_open()) { callee_->on_call(held_back_.pop()); }
}

void rdma_responder::refuse(std::unique_ptr<received_call> call, std::string_view reason) {
    grant_.on_answer();
    send_error(call->fixed, error_type::chunk, reason);
    recycle(std::move(call));
}

void rdma_responder::send_error(const fixed_header& call, error_type error, std::string_view reason) {
    ++counts_.bad_messages;
    log(context_.options.log, log_level::warning, "refused the call {:#x} from {}: {}", call.xid, info_.remote.host,
        reason);
    if (const auto failure = sender_.send_error(call, grant(), error)) { link_.close(failure); }
    link_.flush_soon();
}

// Sending its reply

void rdma_responder::answer(std::unique_ptr<incoming_call>&& answered) noexcept {
    std::unique_ptr<received_call> call{static_cast<received_call*>(answered.release())};
    try {
        if (must_wait(*call)) [[unlikely]] {
            waiting_.reserve(waiting_.size() + 1);  // The room comes first, so that a failure leaves us the call.
            ++counts_.memory_waits;
            waiting_bytes_ += call->reply.size();
            gate_.on_reply(call->reply.size(), unsent_bytes());
            waiting_.push(std::move(call));
            return;
        }
    } catch (...) { link_.close(caught_error()); }
    send_reply(*call);
    drain_.on_reply();
    recycle(std::move(call));
}

void rdma_responder::resume() {
    while (!waiting_.empty() && !lacks_memory(*waiting_.front())) {
        std::unique_ptr<received_call> call = waiting_.pop();
        waiting_bytes_ -= call->reply.size();
        send_reply(*call);
        drain_.on_reply();
        recycle(std::move(call));
    }
    gate_.set_unsent(unsent_bytes());
    if (fetcher_) { fetcher_->start_waiting(); }
    start_held_back();
}

inline bool rdma_responder::must_wait(received_call& call) {
    // A large reply that passed those that wait would take the memory that they wait for.
    return (!waiting_.empty() && call.reply.size() > info_.inline_send_bytes) || lacks_memory(call);
}

/// Whether the reply's memory cannot be registered now, but may once earlier replies have left.
inline bool rdma_responder::lacks_memory(received_call& call) {
    return call.reply.size() >= sender::min_gathered_bytes && link_.is_open() && !call.dropped &&
           ring_.holds_memory() && sender_.lacks_room_for(finish_reply(call));
}

const xdr::buffer& rdma_responder::finish_reply(received_call& call) const {
    return qp_.parameters().writes_from_pipes ? encoder_access::finish_piped(call.reply) : call.reply.finish();
}

/// Adds the reply's RDMA Writes and then its Send to the ring, or closes the connection.
[[gnu::always_inline]] inline void rdma_responder::send_reply(received_call& call) noexcept try {
    grant_.on_answer();
    if (call.dropped) [[unlikely]] { return leave_unanswered(call.dropped); }
    if (!link_.is_open()) [[unlikely]] { return; }
    link_.flush_soon();

    // Fast path: a small reply in one piece, to a call with no chunks, needs no layout.
    const std::span<const std::byte> flat = encoder_access::flat(call.reply);
    if (use_fast_paths && sender::would_copy(flat) && call.lists.empty() && !call.notice &&
        min_header_bytes + flat.size() <= info_.inline_send_bytes) [[likely]] {
        ++counts_.inline_replies;
        const std::uint32_t credits = grant();
        if (credits == 0) { return; }
        const bool is_sent = sender_.send_chunkless(call.fixed.xid, credits, flat);
        if (!is_sent) { link_.close(sender_.shortage()); }
        return;
    }

    const std::optional<std::uint32_t> invalidate = info_.remote_invalidation ? sole_handle(call.lists) : std::nullopt;
    const xdr::buffer& reply = finish_reply(call);
    bool fits = reply.size() <= xdr::unbounded && layout_.plan(reply, call.lists, info_.inline_send_bytes);
    if (fits) {
        const std::error_code error = sender_.write(layout_.writes());
        if (error) { fits = plan_system_error(call, error); }
    }
    if (fits) {
        send_layout(call, invalidate);
    } else {
        call.note_failure(errc::reply_too_large);
        send_error(call.fixed, error_type::chunk, "its reply fits neither inline nor in the chunks that it offered");
    }
    layout_.clear();
    gate_.on_reply(call.reply.size(), unsent_bytes());
    if (call.lists.empty()) { post_if_enough(call.reply.size()); }
} catch (...) {
    layout_.clear();
    link_.close(caught_error());
}

void rdma_responder::leave_unanswered(std::error_code cause) {
    if (cause != errc::call_discarded) { return link_.close(cause); }
    if (!link_.is_open()) { return; }
    ++counts_.bad_messages;
    // The requester may use the credit again once it has given the call up.
    static_cast<void>(grant());
    link_.flush_soon();
}

void rdma_responder::post_if_enough(std::size_t inline_bytes) {
    if (ring_.waiting_sends() <= 1) { unposted_bytes_ = 0; }
    unposted_bytes_ += inline_bytes;
    if (unposted_bytes_ + inline_bytes > early_send_bytes) { link_.post_now(); }
}

/// Replaces results whose Writes could not be made. Returns whether SYSTEM_ERR can go in their place.
bool rdma_responder::plan_system_error(received_call& call, std::error_code cause) {
    if (cause == errc::memlock_exhausted) { link_.explain_memlock(call.reply.size()); }
    log(context_.options.log, log_level::error, "cannot send the results of {:#x}: {}", call.fixed.xid, cause);
    layout_.clear();
    call.note_failure(cause);
    call.encode_system_error(call.fixed.xid);
    return layout_.plan(call.reply.finish(), call.lists, info_.inline_send_bytes) && layout_.writes().empty();
}

/// Adds the Send that follows the Writes: a Send With Invalidate, if there is an rkey to `invalidate`.
void rdma_responder::send_layout(received_call& call, std::optional<std::uint32_t> invalidate) {
    count_reply(layout_.type(), call.lists, counts_);
    if (invalidate) { ++counts_.remote_invalidations; }
    const fixed_header fixed{.xid = call.fixed.xid, .credits = grant(), .type = layout_.type()};
    if (!link_.is_open()) { return; }
    const result<payload_use> sent = sender_.send(fixed, call.lists, layout_.payload(), invalidate);
    if (!sent) {
        link_.close(sent.error());
    } else if (call.notice) {
        notices_.push(std::move(call.notice));
        ring_.tell_after_last(*this);
    }
}

/// Returns the credits for the next header, with their Receives made ready. With none the connection closes.
inline std::uint32_t rdma_responder::grant() {
    const std::uint32_t granted = grant_.grant(receives_.expect(direction::call, grant_.receives_wanted()));
    if (granted == 0) [[unlikely]] { link_.close(receives_.shortage()); }
    return granted;
}

[[gnu::always_inline]] inline void rdma_responder::recycle(std::unique_ptr<received_call>&& call) noexcept {
    if (fetcher_) { fetcher_->on_answer(); }
    if (!call->lists.empty()) { call->lists.clear(); }
    call->clear();
    free_.push_front(*call.release());
}

bool rdma_responder::end_output() noexcept {
    qp_.end_output();
    return qp_.caps().tracks_delivery;
}

}  // namespace rpcrdma::detail
