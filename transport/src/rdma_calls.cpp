#include "transport/src/rdma_calls.hpp"

#include "rpcrdma/src/reassembly.hpp"
#include "rpcrdma/src/reduction.hpp"
#include "transport/src/chunk_counts.hpp"
#include "transport/src/log.hpp"

#include <rpcrdma/error.hpp>

#include <bit>

namespace rpcrdma::detail {
namespace {

constexpr std::chrono::seconds late_reply_patience{1};

}  // namespace

rdma_calls::rdma_calls(rdma_link& link)
    : link_{link}, tally_{link.tally()}, window_{link.credits_out()}, by_xid_{link.credits_out()} {}

rdma_calls::~rdma_calls() {
    for (exchange& each : exchanges_) { release(each); }
    static_cast<void>(pad_.release(link_.device()));
}

std::error_code rdma_calls::start() {
    const channel_context& context = link_.context();
    encoder_settings settings{.call_threshold = link_.info().inline_send_bytes,
                              .reply_threshold = link_.info().inline_receive_bytes,
                              .all_forms = context.all_chunk_forms};
    if (context.write_pad) {
        pad_memory_ = link_.memory().take(xdr::word_bytes);
        const auto error = pad_.expose(link_.device(), cursor{pad_memory_}, remote_access::write, 0,
                                       [&](const segment& made) { settings.write_pad = made; });
        if (error) { return error; }
        if (link_.info().windows) { link_.ring().add(opcode::bind).key = pad_.exposures().front().token; }
    }
    encoder_.emplace(link_.device(), link_.memory(), settings);
    return {};
}

void rdma_calls::count_wait() noexcept {
    if (window_.has_room()) {
        ++tally_.memory_waits;
    } else {
        ++(window_.limit() < window_.requested() ? tally_.credit_waits : tally_.slot_waits);
    }
}

std::error_code rdma_calls::send(outgoing_call& call) noexcept {
    assert(has_room());
    if (by_xid_.place_of(call.shape.xid) != nullptr) { return errc::xid_in_use; }
    std::error_code error;
    try {
        if (free_.empty()) {
            free_.reserve(2 * exchanges_.size() + 1);
            free_.push_back(&exchanges_.emplace_back(*this));
        }
        error = offer_chunks(call.shape, *free_.back());
    } catch (...) { error = caught_error(); }

    if (error == errc::memlock_exhausted) { link_.explain_memlock(call.shape.message->size() + call.max_reply_bytes); }
    if (!error) {
        try {
            error = post(call, *free_.back());
        } catch (...) { error = caught_error(); }
        // Some of its work may have been added, and only closing takes that back.
        if (error) { link_.close(error); }
    }
    if (error && !free_.empty()) { release(*free_.back()); }
    return error;
}

bool rdma_calls::send_short(outgoing_call& call) noexcept try {
    constexpr std::size_t most_pads = 3 * max_eligible_results;
    const connection_info& info = link_.info();
    if (!has_room() || free_.empty() || call.flat.empty() || !call.shape.into.empty() ||
        min_header_bytes + call.flat.size() > info.inline_send_bytes ||
        min_header_bytes + call.max_reply_bytes + most_pads > info.inline_receive_bytes) {
        return false;
    }
    exchange*& place = by_xid_.place_of(call.shape.xid);
    const std::uint32_t replies = window_.in_flight() + 1;
    if (place != nullptr || link_.expect(direction::reply, replies) < replies ||
        !link_.out().send_short(call.shape.xid, window_.requested(), call.flat)) {
        return false;
    }
    free_.back()->open_work = 0;
    free_.back()->is_short = true;
    track(call, place);
    ++tally_.inline_calls;
    return true;
} catch (...) { return false; }

void rdma_calls::abandon(outgoing_call& call) noexcept {
    exchange& sent = *static_cast<exchange*>(call.transit);
    sent.call = nullptr;
    if (sent.open_work > 0 || (!sent.offer.registrations.empty() && !link_.device().device().revokes_at_once)) {
        link_.close(errc::chunks_abandoned);
    }
    release(sent);
    sent.outcome = {};
    // The responder may still be at work on it, so it keeps its credit and its XID.
    if (!sent.answered) { ++abandoned_; }
    check_abandoned();
}

void rdma_calls::on_message(const parsed_header& header, const chunk_lists& lists, xdr::bytes payload,
                            std::optional<std::uint32_t> invalidated) {
    exchange* sent = match(header, payload);
    if (invalidated &&
        (sent == nullptr || !link_.offered_invalidation() || !sent->offer.registrations.holds(*invalidated))) {
        return link_.close(errc::peer_invalidated_wrong_key);
    }
    if (sent == nullptr) {
        ++tally_.bad_messages;
        log(link_.context().options.log, log_level::debug, "dropped a message with XID {:#x} that answers no call",
            header.fixed.xid);
        link_.expect(direction::reply, window_.in_flight());
        return;
    }

    if (sent->call != nullptr) { take_reply(*sent, header, lists, std::move(payload)); }
    by_xid_.remove(by_xid_.place_of(sent->xid));
    sent->answered = true;
    ++replies_;
    window_.on_reply(sent->outcome.error == errc::bad_reply ? window_.limit() : header.fixed.credits);
    if (sent->call == nullptr) {
        --abandoned_;
        free_.push_back(sent);
    } else {
        fence(*sent, invalidated);
    }
    check_abandoned();
    if (sent->call != nullptr && sent->open_work == 0) { return finish(*sent); }
    caller_->on_room();
}

void rdma_calls::end_all(std::error_code cause) noexcept {
    for (exchange& each : exchanges_) {
        if (each.call == nullptr) { continue; }
        // Closing has fenced a call that had its reply.
        if (!each.answered) {
            each.outcome = {.error = link_.ring().is_posted(each.send_ticket) ? cause : errc::closed_unsent,
                            .header = {},
                            .results = {}};
        }
        finish(each);
    }
}

void rdma_calls::exchange::on_retired() {
    if (--open_work == 0 && answered && call != nullptr) { owner.finish(*this); }
}

std::error_code rdma_calls::offer_chunks(const call_shape& call, exchange& sent) {
    // The reply's Receive is posted before the call's Send.
    const std::uint32_t replies = window_.in_flight() + 1;
    if (link_.expect(direction::reply, replies) < replies) { return link_.shortage(); }
    if (link_.role() == link_role::server) {
        sent.offer.payload = all_of(*call.message);
        return min_header_bytes + call.message->size() <= link_.info().inline_send_bytes ? std::error_code{}
                                                                                         : errc::callback_too_large;
    }
    if (const auto error = encoder_->encode(call, sent.offer)) { return error; }
    return sent.offer.lists.entries() <= max_header_entries ? std::error_code{} : errc::too_many_segments;
}

std::error_code rdma_calls::post(outgoing_call& call, exchange& sent) {
    const offered_call& offer = sent.offer;
    if (link_.info().windows) {
        for (const exposure& each : offer.registrations.exposures()) {
            link_.ring().add(opcode::bind).key = each.token;
        }
    }
    const fixed_header fixed{.xid = call.shape.xid, .credits = window_.requested(), .type = offer.type};
    const auto use = link_.out().send(fixed, offer.lists, offer.payload);
    if (!use) { return use.error(); }
    const bool gathered = *use == payload_use::gathered;
    if (gathered) { link_.ring().tell_after_last(sent); }
    sent.open_work = gathered ? 1 : 0;
    sent.is_short = false;
    sent.open_keys = static_cast<std::uint32_t>(offer.registrations.exposures().size());
    track(call, by_xid_.place_of(call.shape.xid));
    count_call(offer);
    return {};
}

/// For the call whose Send has just been added. It takes the last free exchange.
inline void rdma_calls::track(outgoing_call& call, exchange*& place) noexcept {
    exchange& sent = *free_.back();
    free_.pop_back();
    sent.xid = call.shape.xid;
    sent.send_ticket = link_.ring().next_ticket() - 1;
    sent.call = &call;
    sent.answered = false;
    call.transit = &sent;
    by_xid_.add(place, sent);
    window_.on_call();
    link_.post_soon();
}

void rdma_calls::count_call(const offered_call& offer) const noexcept {
    count_form(offer.type, offer.lists, tally_);
    tally_.registrations += offer.registrations.exposures().size();
    for (const offered_call::source& each : offer.sources) { tally_.copied_bytes += each.copy.size(); }
}

rdma_calls::exchange* rdma_calls::match(const parsed_header& header, const xdr::bytes& payload) noexcept {
    if (header.fault != header_fault::none) { return nullptr; }
    if (header.fixed.type == message_type::msg) {
        const auto start = peek_start(payload.span());
        if (!start || start->way != direction::reply || start->xid != header.fixed.xid) { return nullptr; }
    }
    return by_xid_.place_of(header.fixed.xid);
}

void rdma_calls::take_reply(exchange& sent, const parsed_header& header, const chunk_lists& lists,
                            xdr::bytes payload) const {
    call_outcome& outcome = sent.outcome;
    if (header.fixed.type == message_type::error) {
        outcome.error = header.error == error_type::version ? errc::wrong_transport_version : errc::chunk_error;
        outcome.header.versions = header.versions;
    } else if (!assemble_reply(sent.offer, sent.call->shape.into, header.fixed.type, lists, std::move(payload),
                               outcome.results)) {
        ++tally_.bad_messages;
        outcome.error = errc::bad_reply;
    } else {
        count_reply(header.fixed.type, lists, tally_);
    }
}

/// Closes the windows that the reply has not.
void rdma_calls::fence(exchange& sent, std::optional<std::uint32_t> invalidated) {
    if (invalidated) {
        ++tally_.remote_invalidations;
        --sent.open_keys;
    }
    if (!link_.info().windows) { return; }
    bool posted = false;
    for (const exposure& each : sent.offer.registrations.exposures()) {
        if (each.handle == invalidated) { continue; }
        link_.ring().add(opcode::invalidate).key = each.token;
        posted = true;
    }
    if (!posted) { return; }
    link_.ring().tell_after_last(sent);
    ++sent.open_work;
}

void rdma_calls::finish(exchange& sent) noexcept {
    release(sent);
    outgoing_call& call = *std::exchange(sent.call, nullptr);
    call_outcome outcome = std::exchange(sent.outcome, {});
    free_.push_back(&sent);
    caller_->on_ended(call, outcome);
}

void rdma_calls::release(exchange& sent) noexcept {
    if (!sent.offer.registrations.empty()) {
        if (const auto error = sent.offer.registrations.release(link_.device())) { link_.close(error); }
    }
    tally_.local_invalidations += std::exchange(sent.open_keys, 0);
    sent.offer.clear();
}

bool rdma_calls::is_window_abandoned() const noexcept {
    return abandoned_ == window_.in_flight() && !window_.has_room();
}

/// Only a new connection brings back the credits of calls that are never answered (RFC 8166, section 3.3.1).
void rdma_calls::check_abandoned() noexcept {
    if (link_.role() == link_role::client && is_window_abandoned()) { link_.close(errc::window_abandoned); }
}

/// Closing costs a server its client's calls, so it hopes for a late reply until another call back has waited a while.
void rdma_calls::recover_credits() noexcept try {
    if (last_hope_ || !link_.is_open() || !is_window_abandoned()) { return; }
    loop& home = link_.context().home;
    last_hope_ = home.make_timer([this] {
        if (is_window_abandoned()) { link_.close(errc::window_abandoned); }
        last_hope_.reset();
    });
    last_hope_->set(home.now() + late_reply_patience);
} catch (...) { link_.close(caught_error()); }

}  // namespace rpcrdma::detail
