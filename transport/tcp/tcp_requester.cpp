#include "transport/tcp/tcp_requester.hpp"

namespace rpcrdma::detail::tcp {

std::error_code tcp_requester::send(outgoing_call& call) noexcept try {
    if (has_ended_) { return errc::closed_unsent; }
    exchange*& place = by_xid_.place_of(call.shape.xid);
    if (place != nullptr) { return errc::xid_in_use; }
    // Calls that were given up may still be waiting to leave, and must not pile up.
    if (link_.out().records() >= 2 * std::size_t{link_.info().credits} + 2 * max_extra_calls) {
        return errc::backlog_full;
    }
    if (free_.empty()) {
        free_.reserve(2 * exchanges_.size() + 1);  // With room for all, giving one back cannot fail.
        free_.push_back(&exchanges_.emplace_back());
    }
    const xdr::buffer& message = call.message.finish();
    exchange& sent = *free_.back();
    try {
        sent.needed_until = link_.send(message);
    } catch (...) {
        link_.close(caught_error());  // A part of the record may be in the stream.
        throw;
    }
    free_.pop_back();
    sent.xid = call.shape.xid;
    sent.call = &call;
    sent.end = link_.out().added();
    call.channel_state = &sent;
    by_xid_.add(place, sent);
    ++in_flight_;
    ++link_.counts().inline_calls;
    return {};
} catch (...) { return caught_error(); }

void tcp_requester::on_reply(std::uint32_t xid, xdr::bytes record) {
    exchange* const sent = by_xid_.place_of(xid);
    if (sent == nullptr) {
        ++link_.counts().bad_messages;
        return;
    }
    call_outcome outcome{.error = {}, .header = {}, .results = {.stream = std::move(record)}};
    for (const xdr::bytes& buffer : sent->call->shape.into) { outcome.results.items.push_back({buffer}); }
    ++link_.counts().inline_replies;
    ++replies_;
    caller_->on_ended(take(*sent), outcome);
}

void tcp_requester::end_all(std::error_code cause) noexcept {
    has_ended_ = true;
    for (exchange& each : exchanges_) {
        // Taking back a call that is still being written would close the link, and cut the replies behind it.
        if (each.call == nullptr || (link_.is_open() && each.needed_until > link_.out().written())) { continue; }
        const bool may_arrive = link_.is_open() || each.end <= link_.out().written();
        call_outcome outcome{.error = may_arrive ? cause : errc::closed_unsent, .header = {}, .results = {}};
        caller_->on_ended(take(each), outcome);
    }
}

outgoing_call& tcp_requester::take(exchange& sent) noexcept {
    // Half a record cannot be taken back.
    if (sent.needed_until > link_.out().written()) { link_.close(errc::chunks_abandoned); }
    by_xid_.remove(by_xid_.place_of(sent.xid));
    --in_flight_;
    free_.push_back(&sent);
    return *std::exchange(sent.call, nullptr);
}

}  // namespace rpcrdma::detail::tcp
