#include "transport/src/rdma_replies.hpp"

#include "transport/src/chunk_counts.hpp"
#include "transport/src/log.hpp"
#include "xdr/src/encoder_access.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {
namespace {

/// For a Read of no bytes. Some iWARP cards refuse STag 0 even there.
constexpr std::uint32_t unchecked_key = 1;

/// What gets no answer at all (RFC 8166, sections 4.5 and 4.6.2).
bool is_ignored(const parsed_header& header) noexcept {
    return header.fault == header_fault::too_short ||
           (header.fault != header_fault::wrong_version && header.fixed.type == message_type::done);
}

bool has_own_xid(const rdma_call& call) noexcept {
    const xdr::bytes& stream = call.message.stream;
    return stream.size() >= xdr::word_bytes && xdr::load<std::uint32_t>(stream.data()) == call.fixed.xid;
}

}  // namespace

rdma_replies::rdma_replies(rdma_link& link)
    : link_{link},
      tally_{link.tally()},
      fetcher_{link, active_,
               [this](std::unique_ptr<rdma_call> call, std::error_code error) { on_whole(std::move(call), error); }} {}

void rdma_replies::on_message(const parsed_header& header, chunk_lists& lists, xdr::bytes payload) {
    if (!link_.is_open() || draining_) { return; }
    if (is_ignored(header)) {
        ++tally_.bad_messages;
        link_.expect(direction::call, promised_ - std::min(promised_, active_));
        return;
    }
    if (is_overrun()) { return link_.close(errc::peer_overran_credits); }
    if (header.fault == header_fault::wrong_version) {
        return send_error(header.fixed, error_type::version, "it is of another version");
    }
    if (header.fault != header_fault::none) {
        return send_error(header.fixed, error_type::chunk, "its header is malformed");
    }
    if (link_.role() == link_role::client && !lists.empty()) {
        return send_error(header.fixed, error_type::chunk, "it is a call back with chunks");  // RFC 8167, section 5.3.
    }

    std::unique_ptr<rdma_call> call = take_call();
    call->fixed = header.fixed;
    if (!lists.empty()) { std::swap(call->lists, lists); }
    call->message.stream = std::move(payload);
    if (!plan_reads(header.fixed.type, call->lists.reads, call->message.stream.size(),
                    link_.context().options.max_message_bytes, call->read_chunks)) {
        return refuse(std::move(call), "its Read list makes no message, or one above max_message_bytes");
    }
    if (call->read_chunks.empty()) { return on_whole(std::move(call), {}); }

    if (link_.device().link().read_depth == 0) {
        return refuse(std::move(call), "it has a Read list, but its client takes no Reads");
    }
    if (header.fixed.type == message_type::msg && !has_own_xid(*call)) {
        return refuse(std::move(call), "its two XIDs differ");
    }
    fetcher_.add(std::move(call));
}

void rdma_replies::answer(std::unique_ptr<incoming_call>&& call) noexcept {
    auto& ours = static_cast<rdma_call&>(*call.release());
    answer_short(ours) ? recycle(ours) : answer_any(std::unique_ptr<rdma_call>{&ours});
}

/// A shortcut for a small reply to a call with no chunks. Returns false if it has sent nothing.
inline bool rdma_replies::answer_short(rdma_call& call) noexcept {
    const auto reply = encoder_access::flat(call.reply);
    if (reply.empty() || min_header_bytes + reply.size() > link_.info().inline_send_bytes || !call.lists.empty() ||
        call.dropped || !link_.is_open() || draining_) {
        return false;
    }
    --active_;
    try {
        const std::uint32_t credits = grant();
        if (credits > 0 && link_.out().send_short(call.fixed.xid, credits, reply)) {
            ++tally_.inline_replies;
            link_.post_soon();
            return true;
        }
    } catch (...) { link_.close(caught_error()); }
    ++active_;
    return false;
}

[[gnu::noinline]] void rdma_replies::answer_any(std::unique_ptr<rdma_call> ours) noexcept {
    try {
        // A large reply that passed those that wait would take the memory that they wait for.
        if (must_wait(*ours) || (!waiting_.empty() && ours->reply.size() > link_.info().inline_send_bytes)) {
            waiting_.reserve(waiting_.size() + 1);  // First, so that a failure leaves us the call.
            ++tally_.memory_waits;
            return waiting_.push(std::move(ours));
        }
    } catch (...) { link_.close(caught_error()); }
    send_or_close(std::move(ours));
}

void rdma_replies::resume() {
    while (!waiting_.empty() && !must_wait(*waiting_.front())) { send_or_close(waiting_.pop()); }
    fetcher_.start_waiting();
}

void rdma_replies::drain() noexcept {
    if (!std::exchange(draining_, true)) { was_idle_ = !link_.ring().awaits_completion(); }
    fence();
}

bool rdma_replies::is_sending() const noexcept {
    const queue_pair& device = link_.device();
    if (lost_reply_ || !waiting_.empty() || link_.ring().waiting_sends() > 0) { return true; }
    if (device.device().tracks_delivery) { return device.has_undelivered(); }
    if (device.link().read_depth == 0) { return link_.ring().awaits_completion(); }
    // An idle client that leaves as we shut down answers no fence, but has not been cut off.
    if (was_idle_ && link_.cause() == errc::peer_closed) { return false; }
    return open_fences_ > 0 || fenced_replies_ != replies_made();
}

bool rdma_replies::end_output() noexcept {
    link_.device().end_output();
    return link_.device().device().tracks_delivery;
}

std::uint64_t rdma_replies::replies_made() const noexcept {
    return tally_.inline_replies + tally_.write_chunk_replies + tally_.long_replies;
}

/// Posts a Read of no bytes, which the peer's device answers only after all that came before it. Nothing tells of an
/// unsignaled Send, and on iWARP a completion means only that TCP has taken the data (RFC 5040, section 5.5).
void rdma_replies::fence() noexcept {
    const queue_pair& device = link_.device();
    if (!link_.is_open() || device.device().tracks_delivery || device.link().read_depth == 0) { return; }
    if (fenced_replies_ == replies_made()) { return; }
    try {
        link_.ring().add_read({.key = unchecked_key}, unchecked_key, 0, this);
        ++open_fences_;
        fenced_replies_ = replies_made();
        link_.post_soon();
    } catch (...) { link_.close(caught_error()); }
}

bool rdma_replies::must_wait(rdma_call& call) {
    return link_.is_open() && !call.dropped && link_.ring().holds_memory() &&
           link_.out().lacks_room_for(call.reply.finish());
}

void rdma_replies::send_or_close(std::unique_ptr<rdma_call> call) noexcept {
    --active_;
    std::error_code error = call->dropped;
    try {
        if (!error && link_.is_open()) { error = send_reply(*call); }
    } catch (...) { error = caught_error(); }
    // A call that can get neither reply nor error costs the connection (RFC 8166, section 4.5.4).
    if (error) { link_.close(error); }
    if (!link_.is_open()) { lost_reply_ = true; }
    if (draining_) {
        was_idle_ = false;
        fence();
    }
    layout_.clear();
    call->lists.clear();
    recycle(*call.release());
}

std::unique_ptr<rdma_call> rdma_replies::take_call() {
    if (free_.empty()) { free_.push_front(*new rdma_call{link_.context().memory, link_.info().inline_send_bytes}); }
    std::unique_ptr<rdma_call> call{&static_cast<rdma_call&>(free_.front())};
    free_.pop_front();
    ++active_;
    return call;
}

void rdma_replies::on_whole(std::unique_ptr<rdma_call> call, std::error_code shortage) {
    if (!link_.is_open()) { return; }
    if (shortage) {
        // Not ERR_CHUNK, which would blame the call.
        log(link_.context().options.log, log_level::error, "cannot fetch the call {:#x}: {}", call->fixed.xid,
            shortage);
        call->encode_system_error(call->fixed.xid);
        return answer(std::move(call));
    }
    if (!has_own_xid(*call)) { return refuse(std::move(call), "its two XIDs differ"); }
    count_form(call->fixed.type, call->lists, tally_);
    callee_->on_call(std::move(call));
}

void rdma_replies::refuse(std::unique_ptr<rdma_call> call, std::string_view reason) {
    --active_;
    send_error(call->fixed, error_type::chunk, reason);
    call->lists.clear();
    recycle(*call.release());
}

void rdma_replies::send_error(const fixed_header& call, error_type error, std::string_view reason) {
    ++tally_.bad_messages;
    log(link_.context().options.log, log_level::warning, "refused the call {:#x} from {}: {}", call.xid,
        link_.info().remote.host, reason);
    if (const auto failure = link_.out().send_error(call, grant(), error)) { return link_.close(failure); }
    link_.post_soon();
}

std::error_code rdma_replies::send_reply(rdma_call& call) {
    const auto invalidate =
        link_.info().remote_invalidation && !call.lists.empty() ? sole_handle(call.lists) : std::nullopt;
    const std::uint32_t threshold = link_.info().inline_send_bytes;
    const xdr::buffer& reply = call.reply.finish();
    bool fits = reply.size() <= xdr::unbounded && layout_.plan(reply, call.lists, threshold);
    if (const auto error = fits ? post_writes() : std::error_code{}) {
        if (error == errc::memlock_exhausted) { link_.explain_memlock(reply.size()); }
        log(link_.context().options.log, log_level::error, "cannot send the results of {:#x}: {}", call.fixed.xid,
            error);
        layout_.clear();
        call.encode_system_error(call.fixed.xid);
        fits = layout_.plan(call.reply.finish(), call.lists, threshold) && layout_.writes().empty();
    }
    if (!fits) {
        send_error(call.fixed, error_type::chunk, "its reply fits neither inline nor in the chunks that it offered");
        return {};
    }

    count_reply(layout_.type(), call.lists, tally_);
    if (invalidate) { ++tally_.remote_invalidations; }
    const fixed_header fixed{.xid = call.fixed.xid, .credits = grant(), .type = layout_.type()};
    if (!link_.is_open()) { return {}; }
    link_.post_soon();
    return link_.out().send(fixed, call.lists, layout_.payload(), invalidate).error();
}

std::error_code rdma_replies::post_writes() {
    for (const auto& [target, data] : layout_.writes()) {
        if (const auto error = link_.out().write(target, data)) { return error; }
    }
    return {};
}

/// Only what Receives back, which are posted before the message that says so (RFC 8166, section 3.3.1).
inline std::uint32_t rdma_replies::grant() {
    const std::uint32_t credits = link_.credits_in();
    const std::uint32_t busy = std::min(active_, credits);
    const std::uint32_t granted = busy + link_.expect(direction::call, credits - busy);
    if (granted == 0) { link_.close(link_.shortage()); }
    promised_ = std::max(promised_, granted);
    return granted;
}

inline void rdma_replies::recycle(rdma_call& call) noexcept {
    fetcher_.release(call);
    call.clear();
    free_.push_front(call);
}

}  // namespace rpcrdma::detail
