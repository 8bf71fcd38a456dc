#include "transport/rpc/requester.hpp"

#include "rpcrdma/src/fast_path.hpp"
#include "transport/support/guard.hpp"
#include "transport/support/option_checks.hpp"
#include "transport/support/trace.hpp"

#include <unistd.h>

#include <algorithm>
#include <exception>

namespace rpcrdma::detail {
namespace {

using state = call_slot::state;

/// A burst of calls does not keep its slots for ever.
constexpr std::size_t max_free_slots = max_credits;
/// How often a call gets a new context because the server has refused the last.
constexpr std::uint32_t max_renewals = 2;

/// Returns what to report of a call that an earlier connection may have delivered, however the last attempt ended.
std::error_code after_a_loss(std::error_code error) noexcept {
    if (may_have_run(error)) { return error; }
    if (error == errc::timed_out_unsent) { return errc::timed_out; }
    return error == errc::closed_unsent ? errc::closed : errc::connection_lost;
}

const opaque_auth no_verifier;

void lower_to_lent(reply_bound& bound, std::span<const xdr::bytes> into) noexcept {
    for (std::size_t index = 0; index < std::min(into.size(), max_eligible_results); ++index) {
        const auto lent = static_cast<std::uint32_t>(std::min<std::size_t>(into[index].size(), xdr::unbounded));
        std::uint32_t& size = bound.eligible_bytes[index];
        if (lent > 0) { size = size > 0 ? std::min(size, lent) : lent; }
    }
}

void set_reply_bound(call_slot& call, const reply_bound& bound) noexcept {
    reply_bound& reply = call.shape.reply;
    reply.eligible_bytes = bound.eligible_bytes;
    call.shape.into = {call.into.data(), call.into.size()};
    if (!call.into.empty()) { lower_to_lent(reply, call.shape.into); }
    call.max_reply_bytes = std::uint64_t{call.reply_header_bytes} + std::max(bound.other_bytes, max_error_detail_bytes);
    reply.other_bytes = static_cast<std::uint32_t>(call.max_reply_bytes);
    for (const std::uint32_t size : reply.eligible_bytes) { call.max_reply_bytes += size; }
}

}  // namespace

void call_canceller::operator()(bool even_if_sent) const noexcept {
    const bool unseen = slot->now == state::waiting && !slot->may_have_run;
    if (!unseen && (!even_if_sent || slot->now == state::refused)) { return; }
    calls->give_up(*slot, std::make_error_code(std::errc::operation_canceled));
    calls->send_waiting();
}

call_draft::call_draft(requester& calls, std::uint32_t procedure, const call_options& options, std::size_t room_bytes)
    : calls_{calls}, slot_{&calls.take_slot()}, arguments_{slot_->message} {
    try {
        calls.draft(*slot_, procedure, options);
        if (slot_->completion_room.size() < room_bytes) [[unlikely]] { slot_->completion_room.resize(room_bytes); }
    } catch (...) {
        withdraw();
        throw;
    }
    room_ = slot_->completion_room.data();
}

void call_draft::withdraw() noexcept { calls_.free(*slot_); }

void call_draft::start(const reply_bound& bound, bool resend, call_completion& completion) noexcept {
    slot_->resend = resend;
    slot_->completion = &completion;
    calls_.start(*std::exchange(slot_, nullptr), bound);
}

requester::requester(loop& event_loop, xdr::pool scratch, requester_settings settings, std::function<void()> on_need)
    : loop_{event_loop},
      scratch_{std::move(scratch)},
      settings_{std::move(settings)},
      on_need_{std::move(on_need)},
      timer_{event_loop.make_timer([this] { on_timer(); })} {
    settings_.timeout = std::min(settings_.timeout, max_timeout);
    channels_.reserve(settings_.channels);
}

requester::~requester() {
    discard();
    free_.clear_and_dispose(std::default_delete<call_slot>{});
}

void requester::attach(call_channel& open) noexcept {
    // A client that has restarted or forked must not meet another's calls in a server's reply cache.
    if (!has_attached_) {
        has_attached_ = true;
        const bool is_random = ::getentropy(&next_xid_, sizeof next_xid_) == 0;
        if (!is_random) { next_xid_ = static_cast<std::uint32_t>(loop_.now().time_since_epoch().count()); }
    }
    channels_.push_back(&open);
    open.attach(*this);
    send_waiting();
}

void requester::detach(call_channel& closed) noexcept {
    std::erase(channels_, &closed);
    rest_timer();
}

void requester::probe(call_channel& open, std::chrono::milliseconds timeout,
                      std::function<void(std::error_code)> on_done) {
    if (!open.has_room()) { return; }
    probed_ = &open;
    try {
        start_call(*this, procedure<>{}, {}, {.timeout = timeout},
                   [tell = std::move(on_done)](std::error_code error, reply<xdr::none>) { tell(error); });
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next probe may have more luck.
    }
    probed_ = nullptr;
}

void requester::for_sealer(const std::function<void()>& start) {
    is_for_sealer_ = true;
    const std::error_code error = catching([&] {
        start();
        return std::error_code{};
    });
    is_for_sealer_ = false;
    if (error) { throw std::system_error{error}; }
}

void requester::refuse_waiting(std::error_code cause) noexcept {
    while (has_waiting()) { refuse(waiting_.front(), cause); }
}

void requester::close() noexcept {
    closed_ = true;
    refuse_waiting(errc::closed_unsent);
}

void requester::drain(task& then) noexcept {
    on_drained_ = &then;
    if (deadlines_.empty()) { loop_.yield_to(then); }
}

void requester::discard() noexcept {
    channels_.clear();
    closed_ = true;
    while (!deadlines_.empty() || !refused_.empty()) {
        call_slot& call = refused_.empty() ? static_cast<call_slot&>(deadlines_.first()) : refused_.front();
        call_completion* completion = call.completion;
        free(call);
        std::destroy_at(completion);
    }
    complete_refused_.cancel();
    stamp_.cancel();
}

inline call_slot& requester::take_slot() {
    if (free_.empty()) [[unlikely]] { return *new call_slot{scratch_}; }
    call_slot& call = free_.back();
    free_.pop_back();
    return call;
}

[[gnu::always_inline]] inline void requester::draft(call_slot& call, std::uint32_t procedure,
                                                    const call_options& options) const {
    const opaque_auth& credential = options.credential != nullptr ? *options.credential : settings_.credential;
    call.xid_word = encode_call_header(call.message, target_of(procedure, options), credential,
                                       options.verifier != nullptr ? *options.verifier : no_verifier);
    call.reply_header_bytes = max_reply_header_bytes(credential.flavor);
    call.may_have_run = false;
    call.sends = 0;
    call.own_xid = options.xid.has_value();
    call.shape.xid = options.xid.value_or(0);
    call.shape.placement = options.placement;
    if (!options.into.empty()) { call.into.assign(options.into.begin(), options.into.end()); }
    call.own_timeout.reset();
    if (options.timeout) { call.own_timeout = *options.timeout; }
    if (sealer_) [[unlikely]] { draft_sealed(call, procedure, options); }
}

[[gnu::noinline]] void requester::draft_sealed(call_slot& call, std::uint32_t procedure,
                                               const call_options& options) const {
    if (options.credential != nullptr || probed_ != nullptr) { return; }
    call.sealed = std::make_unique<sealed_call>(sealed_call{sealer_, target_of(procedure, options)});
    call.message.reset();  // The header is made for each transmission.
    call.reply_header_bytes = plain_reply_header_bytes + max_verifier_bytes + sealer_->wrapping_bytes();
    if (sealer_->wrapping_bytes() > 0) { call.shape.placement = false; }
}

inline void requester::start(call_slot& call, const reply_bound& bound) noexcept {
    set_reply_bound(call, bound);
    if (const std::error_code refusal = check(call)) [[unlikely]] {
        refuse(call, refusal);
        return;
    }
    watch_deadline(call);

    // Fast path: with an empty backlog and room on a channel, the call need not enter the backlog.
    if (use_fast_paths && waiting_.empty() && probed_ == nullptr && !call.sealed &&
        channels_.size() == settings_.channels) [[likely]] {
        if (call_channel* chosen = least_loaded()) {
            const std::error_code error = send(call, *chosen);
            if (error) [[unlikely]] { after_failed_start(call, error); }
            return;
        }
    }
    enqueue(call);
}

/// Returns why the call cannot be made at all.
inline std::error_code requester::check(const call_slot& call) const noexcept {
    if (closed_) { return errc::closed_unsent; }
    if (on_drained_ != nullptr && !is_for_sealer_) { return errc::closed_unsent; }
    if (deadlines_.size() >= settings_.max_calls && !is_for_sealer_) { return errc::backlog_full; }
    if (std::max<std::uint64_t>(call.message.size(), call.max_reply_bytes) > settings_.max_message_bytes &&
        !call.message.error()) {
        return errc::call_too_large;
    }
    return call.message.error();
}

void requester::enqueue(call_slot& call) noexcept {
    add_to_backlog(call);
    if (probed_ != nullptr) [[unlikely]] {
        call.sends = settings_.max_sends;
        if (const auto error = send(call, *probed_)) { refuse(call, error); }
        return;
    }
    send_waiting();
    if (call.now == state::waiting) { note_wait(); }
    if (channels_.size() < settings_.channels) { on_need_(); }
}

/// Leaves a call that the fast path could not send as enqueue() would have.
void requester::after_failed_start(call_slot& call, std::error_code error) noexcept {
    add_to_backlog(call);
    if (goes_on_after(call, error)) { send_waiting(); }
    if (call.now == state::waiting) { note_wait(); }
}

void requester::add_to_backlog(call_slot& call) noexcept {
    call.now = state::waiting;
    const auto is_sealed = [](const call_slot& each) { return each.sealed != nullptr; };
    waiting_.insert(sealer_ != nullptr && !call.sealed ? std::ranges::find_if(waiting_, is_sealed) : waiting_.end(),
                    call);
}

void requester::note_wait() noexcept {
    RPCRDMA_TRACE(call_waits, waiting_.size(), channels_.size());
    if (!channels_.empty()) { std::ranges::min(channels_, {}, &call_channel::in_flight)->count_wait(); }
    recover_credits();
}

void requester::recover_credits() noexcept {
    for (call_channel* each : channels_) { each->recover_credits(); }
}

[[gnu::always_inline]] inline void requester::watch_deadline(call_slot& call) noexcept {
    if (call.own_timeout) {
        deadlines_.add(call, loop_.now() + std::clamp(*call.own_timeout, {}, max_timeout));
        set_timer();
        return;
    }
    deadlines_.add_unstamped(call);
    if (!stamp_.pending()) { loop_.defer(stamp_); }
}

void requester::set_timer() noexcept {
    if (deadlines_.empty() || deadlines_.first().deadline() >= timer_due_) { return; }
    timer_due_ = deadlines_.first().deadline();
    timer_->set(timer_due_);
}

void requester::on_ended(outgoing_call& call, call_outcome& outcome) noexcept {
    auto& slot = static_cast<call_slot&>(call);
    if (outcome.error && take_back(slot, outcome.error)) {
        send_waiting();
        return;
    }
    outcome.header.xid = call.shape.xid;
    if (slot.sealed) [[unlikely]] {
        if (!open_sealed(slot, outcome)) { return send_waiting(); }
    } else if (use_fast_paths && !outcome.error && is_plain_success(outcome.results.stream, call.shape.xid))
        [[likely]] {
        outcome.results.stream.remove_prefix(plain_reply_header_bytes);
    } else if (!outcome.error) {
        outcome.error = take_reply_header(outcome.results, outcome.header);
    }
    complete(slot, outcome);
}

void requester::send_waiting() noexcept {
    while (has_waiting()) {
        call_channel* chosen = least_loaded();
        if (chosen == nullptr) { return; }
        call_slot& call = waiting_.front();
        if (call.sealed && !call.sealed->sealer->get_ready()) [[unlikely]] { return; }
        const std::error_code error = send(call, *chosen);
        if (error && !goes_on_after(call, error)) { return; }
    }
}

/// Deals with the failure to send the first waiting call. Returns false if the backlog must wait for a call to end.
bool requester::goes_on_after(call_slot& call, std::error_code error) noexcept {
    const bool has_calls_in_flight = deadlines_.size() > waiting_.size();
    if (is_shortage(error) && has_calls_in_flight) { return false; }
    const bool may_take_next_xid = error == errc::xid_in_use && !call.own_xid;
    if (!may_take_next_xid) { refuse(call, error); }
    return true;
}

/// Returns the least loaded of the channels that have room. One that has stalled fills up, and is then passed by.
inline call_channel* requester::least_loaded() const noexcept {
    call_channel* best = nullptr;
    for (call_channel* each : channels_) {
        if (each->has_room() && (best == nullptr || each->in_flight() < best->in_flight())) { best = each; }
    }
    return best;
}

[[gnu::always_inline]] inline std::error_code requester::send(call_slot& call, call_channel& on) noexcept {
    if (!call.own_xid) { call.shape.xid = next_xid_; }
    ++next_xid_;
    if (!call.sealed) [[likely]] {
        xdr::store(call.xid_word, call.shape.xid);
    } else if (const std::error_code error = seal(call)) {
        return error;
    }
    const std::error_code error = on.send(call);
    if (error) [[unlikely]] {
        if (call.sealed) { call.sealed->sent.reset(); }
        return error;
    }

    if (call.now == state::waiting) { waiting_.erase(waiting_.iterator_to(call)); }
    call.now = state::sent;
    call.channel = &on;
    call.own_xid = true;  // A call that is sent again keeps its XID (RFC 5531, section 9).
    ++call.sends;
    RPCRDMA_TRACE(call_sent, call.shape.xid, call.sends);
    return error;
}

std::error_code requester::seal(call_slot& call) const noexcept {
    return catching([&] {
        sealed_call& own = *call.sealed;
        if (!own.arguments) { own.arguments = call.message.finish(); }
        call.message.reset();
        auto made = own.sealer->seal(call.shape.xid, own.target, *own.arguments, call.message);
        const std::error_code error =
            call.message.size() > settings_.max_message_bytes ? errc::call_too_large : call.message.error();
        if (!error) { own.sent = std::move(made); }
        return error;
    });
}

/// Returns false if the call now waits to be sent again.
bool requester::open_sealed(call_slot& call, call_outcome& outcome) noexcept try {
    if (outcome.error) { return true; }
    outcome.error = take_reply_header(outcome.results, outcome.header);
    const bool is_worth_renewing = std::exchange(call.sealed->sent, nullptr)->open(outcome);
    if (!is_worth_renewing || closed_ || call.sealed->renewals == max_renewals) { return true; }
    ++call.sealed->renewals;
    add_to_backlog(call);
    return false;
} catch (...) {
    outcome = {.error = errc::results_dropped, .header = {}, .results = {}};
    return true;
}

/// Returns whether a call that its channel has ended like this now waits for another.
bool requester::take_back(call_slot& call, std::error_code ending) noexcept {
    const bool has_left = ending == errc::connection_lost;
    const bool allowed = has_left ? call.resend : ending == errc::closed_unsent;
    if (!allowed || closed_ || call.sends >= settings_.max_sends) { return false; }
    call.may_have_run = call.may_have_run || has_left;
    if (call.sealed) { call.sealed->sent.reset(); }
    // It goes behind the others, or one call that breaks every connection would be all that each ever carries.
    add_to_backlog(call);
    return true;
}

void requester::give_up(call_slot& call, std::error_code cause) noexcept {
    if (call.now == state::sent) { call.channel->abandon(call); }
    refuse(call, cause);
}

void requester::on_timer() {
    timer_due_ = time_point::max();
    // All are taken out first, or the credit of one might go to another whose time is up too.
    for (const time_point now = loop_.now(); !deadlines_.empty() && deadlines_.first().deadline() <= now;) {
        auto& call = static_cast<call_slot&>(deadlines_.first());
        give_up(call, call.now == state::sent ? errc::timed_out : errc::timed_out_unsent);
    }
    set_timer();
    send_waiting();
    if (has_waiting()) { recover_credits(); }
}

/// Completes the call in a later turn, so that a caller who tries again at once cannot keep the loop to itself.
void requester::refuse(call_slot& call, std::error_code cause) noexcept {
    unlist(call);
    call.refusal = cause;
    call.sealed.reset();
    call.now = state::refused;
    refused_.push_back(call);
    loop_.yield_to(complete_refused_);
    rest_timer();
}

void requester::complete_refused() noexcept {
    for (std::size_t count = refused_.size(); count > 0; --count) {
        call_slot& call = refused_.front();
        call_outcome outcome{.error = call.refusal, .header = {.xid = call.shape.xid}, .results = {}};
        complete(call, outcome);
    }
}

[[gnu::always_inline]] inline void requester::complete(call_slot& call, call_outcome& outcome) noexcept {
    if (call.may_have_run) { outcome.error = after_a_loss(outcome.error); }
    RPCRDMA_TRACE(call_ended, call.shape.xid, outcome.error.value());
    call_completion& completion = *call.completion;
    free(call);
    if (on_drained_ != nullptr && deadlines_.empty()) { loop_.yield_to(*on_drained_); }
    if (has_waiting()) { send_waiting(); }
    try {
        completion.complete(outcome);
    } catch (...) {
        // The exception comes out of the loop as from any handler, but not through the middle of a connection's work.
        try {
            loop_.post([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
        } catch (...) {  // NOLINT(bugprone-empty-catch): there is no way left to tell.
        }
    }
}

inline void requester::unlist(call_slot& call) noexcept {
    switch (call.now) {
    case state::waiting: waiting_.erase(waiting_.iterator_to(call)); [[fallthrough]];
    case state::sent: deadlines_.remove(call); break;
    case state::refused: refused_.erase(refused_.iterator_to(call)); break;
    case state::unused: break;
    }
}

[[gnu::always_inline]] inline void requester::free(call_slot& call) noexcept {
    unlist(call);
    call.now = state::unused;
    call.message.reset();
    call.sealed.reset();
    if (!call.into.empty()) { call.into.clear(); }
    free_.push_back(call);
    if (free_.size() > max_free_slots) [[unlikely]] { free_.pop_front_and_dispose(std::default_delete<call_slot>{}); }
}

/// With no connection and no call, nothing of ours may keep the loop running.
void requester::rest_timer() noexcept {
    if (!channels_.empty() || !deadlines_.empty()) { return; }
    timer_->cancel();
    timer_due_ = time_point::max();
}

}  // namespace rpcrdma::detail
