#include "transport/src/requester.hpp"

#include "transport/src/option_checks.hpp"

#include <algorithm>
#include <exception>
#include <random>

namespace rpcrdma::detail {
namespace {

using state = call_slot::state;
using deadline_hook = boost::intrusive::set_base_hook<>;

/// A burst of calls does not keep its slots for ever.
constexpr std::size_t max_free_slots = max_credits;

/// What to report of a call that an earlier connection may have delivered, however the last attempt ended.
std::error_code after_a_loss(std::error_code error) noexcept {
    if (may_have_run(error)) { return error; }
    if (error == errc::timed_out_unsent) { return errc::timed_out; }
    return error == errc::closed_unsent ? errc::closed : errc::connection_lost;
}

}  // namespace

void call_canceller::operator()(bool even_if_sent) const noexcept {
    const bool unseen = slot->now == state::waiting && !slot->may_have_run;
    if (!unseen && (!even_if_sent || slot->now == state::refused)) { return; }
    calls->give_up(*slot, std::make_error_code(std::errc::operation_canceled));
    calls->send_waiting();
}

call_draft::call_draft(requester& calls, std::uint32_t procedure, const call_options& options)
    : calls_{calls}, slot_{&calls.take_slot()} {
    try {
        calls.draft(*slot_, procedure, options);
    } catch (...) {
        calls.free(*slot_);
        throw;
    }
}

call_draft::~call_draft() {
    if (slot_ != nullptr) { calls_.free(*slot_); }
}

xdr::encoder& call_draft::arguments() const noexcept { return slot_->encoder; }

void* call_draft::room(std::size_t size) const {
    if (slot_->completion_room.size() < size) { slot_->completion_room.resize(size); }
    return slot_->completion_room.data();
}

void call_draft::start(const reply_bound& bound, bool resend, call_completion& completion) noexcept {
    slot_->resend = resend;
    slot_->completion = &completion;
    calls_.start(*std::exchange(slot_, nullptr), bound);
}

requester::requester(loop& home, xdr::pool scratch, requester_settings settings, std::function<void()> on_need)
    : home_{home},
      scratch_{std::move(scratch)},
      settings_{std::move(settings)},
      on_need_{std::move(on_need)},
      // A restarted client must not meet its old calls in a server's reply cache.
      next_xid_{std::random_device{}()},
      timer_{home.make_timer([this] { on_timer(); })} {
    channels_.reserve(settings_.channels);
}

requester::~requester() {
    discard();
    list(state::free).clear_and_dispose(std::default_delete<call_slot>{});
}

void requester::attach(call_channel& open) noexcept {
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

void requester::refuse_waiting(std::error_code cause) noexcept {
    while (has_waiting()) { refuse(list(state::waiting).front(), cause); }
}

void requester::close() noexcept {
    closed_ = true;
    refuse_waiting(errc::closed_unsent);
}

void requester::drain(task& then) noexcept {
    on_drained_ = &then;
    if (deadlines_.empty()) { home_.yield_to(then); }
}

void requester::discard() noexcept {
    channels_.clear();
    closed_ = true;
    for (const state each : {state::waiting, state::sent, state::refused}) {
        while (!list(each).empty()) {
            call_completion* completion = list(each).front().completion;
            free(list(each).front());
            std::destroy_at(completion);
        }
    }
    complete_refused_.cancel();
}

call_slot& requester::take_slot() {
    slot_list& spare = list(state::free);
    if (spare.empty()) { spare.push_back(*new call_slot{scratch_}); }
    call_slot& call = spare.back();
    move(call, state::drafted);
    return call;
}

void requester::draft(call_slot& call, std::uint32_t procedure, const call_options& options) const {
    static const opaque_auth no_verifier;
    const opaque_auth& credential = options.credential != nullptr ? *options.credential : settings_.credential;
    const call_target target{options.program.value_or(settings_.program), options.version.value_or(settings_.version),
                             procedure};
    call.xid_word = encode_call_header(call.encoder, target, credential,
                                       options.verifier != nullptr ? *options.verifier : no_verifier);
    call.reply_header_bytes = max_reply_header_bytes(credential.flavor);
    call.may_have_run = false;
    call.sends = 0;
    call.own_xid = options.xid.has_value();
    call.shape.xid = options.xid.value_or(0);
    call.shape.placement = options.placement;
    if (!options.into.empty()) { call.into.assign(options.into.begin(), options.into.end()); }
    call.deadline = home_.now() + std::clamp(options.timeout.value_or(settings_.timeout), {}, max_timeout);
}

void requester::start(call_slot& call, const reply_bound& bound) noexcept {
    if (closed_ || on_drained_ != nullptr) { return refuse(call, errc::closed_unsent); }
    if (deadlines_.size() >= settings_.max_calls) { return refuse(call, errc::backlog_full); }
    try {
        if (const auto error = shape(call, bound)) { return refuse(call, error); }
        watch_deadline(call);
    } catch (const std::bad_alloc&) { return refuse(call, errc::out_of_memory); }

    move(call, state::waiting);
    if (probed_ != nullptr) [[unlikely]] {
        call.sends = settings_.max_sends;
        if (const auto error = send(call, *probed_)) { refuse(call, error); }
        return;
    }
    send_waiting();
    if (channels_.size() < settings_.channels) { on_need_(); }
}

std::error_code requester::shape(call_slot& call, const reply_bound& bound) const {
    call_shape& made = call.shape;
    made.message = &call.encoder.finish();
    if (const auto error = call.encoder.error()) { return error; }
    made.into = {call.into.data(), call.into.size()};

    std::uint64_t reply_bytes =
        std::uint64_t{call.reply_header_bytes} + std::max(bound.other_bytes, max_error_detail_bytes);
    made.reply.other_bytes = static_cast<std::uint32_t>(reply_bytes);
    for (std::size_t index = 0; index < max_eligible_results; ++index) {
        std::size_t size = bound.eligible_bytes[index];
        if (const std::size_t lent = index < made.into.size() ? made.into[index].size() : 0; lent > 0) {
            size = size > 0 ? std::min(size, lent) : lent;
        }
        made.reply.eligible_bytes[index] = static_cast<std::uint32_t>(size);
        reply_bytes += size;
    }
    return std::max<std::uint64_t>(made.message->size(), reply_bytes) <= settings_.max_message_bytes
               ? std::error_code{}
               : errc::call_too_large;
}

void requester::watch_deadline(call_slot& call) {
    if (!timer_due_ || call.deadline < *timer_due_) {
        timer_->set(call.deadline);
        timer_due_ = call.deadline;
    }
    deadlines_.insert(deadlines_.end(), call);  // Most often that is its place.
}

void requester::on_ended(outgoing_call& call, call_outcome& outcome) noexcept {
    if (outcome.error && take_back(static_cast<call_slot&>(call), outcome.error)) { return send_waiting(); }
    outcome.header.xid = call.shape.xid;
    if (!outcome.error) { outcome.error = take_reply_header(outcome.results, outcome.header); }
    complete(static_cast<call_slot&>(call), outcome);
}

void requester::send_waiting() noexcept {
    while (has_waiting()) {
        call_channel* chosen = least_loaded();
        if (chosen == nullptr) { return; }
        call_slot& call = list(state::waiting).front();
        const std::error_code error = send(call, *chosen);
        if (!error) { continue; }
        if (is_shortage(error) && !list(state::sent).empty()) { return; }
        if (error != errc::xid_in_use || call.own_xid) { refuse(call, error); }
    }
}

/// Of those with room. One that has stalled fills up, and is then passed by.
call_channel* requester::least_loaded() const noexcept {
    call_channel* best = nullptr;
    for (call_channel* each : channels_) {
        if (each->has_room() && (best == nullptr || each->in_flight() < best->in_flight())) { best = each; }
    }
    return best;
}

std::error_code requester::send(call_slot& call, call_channel& on) noexcept {
    if (!call.own_xid) { call.shape.xid = next_xid_++; }
    call.xid_word->set(call.shape.xid);
    if (const auto error = on.send(call)) { return error; }
    call.channel = &on;
    call.own_xid = true;  // It keeps it from now on (RFC 5531, section 5).
    ++call.sends;
    move(call, state::sent);
    return {};
}

/// Returns whether a call that its channel has ended like this now waits for another.
bool requester::take_back(call_slot& call, std::error_code ending) noexcept {
    const bool has_left = ending == errc::connection_lost;
    const bool allowed = has_left ? call.resend : ending == errc::closed_unsent;
    if (!allowed || closed_ || call.sends >= settings_.max_sends) { return false; }
    call.may_have_run = call.may_have_run || has_left;
    // Behind the others, or one call that breaks every connection would be all that each ever carries.
    move(call, state::waiting);
    return true;
}

void requester::give_up(call_slot& call, std::error_code cause) noexcept {
    if (call.now == state::sent) { call.channel->abandon(call); }
    refuse(call, cause);
}

void requester::on_timer() {
    timer_due_.reset();
    // All are taken out first, or the credit of one might go to another whose time is up too.
    for (const time_point now = home_.now(); !deadlines_.empty() && deadlines_.begin()->deadline <= now;) {
        call_slot& call = *deadlines_.begin();
        give_up(call, call.now == state::sent ? errc::timed_out : errc::timed_out_unsent);
    }
    if (!deadlines_.empty()) {
        timer_due_ = deadlines_.begin()->deadline;
        timer_->set(*timer_due_);
    }
    send_waiting();
}

/// Completes it in a later turn, so that a caller who tries again at once cannot keep the loop to itself.
void requester::refuse(call_slot& call, std::error_code cause) noexcept {
    if (call.deadline_hook::is_linked()) { deadlines_.erase(deadlines_.iterator_to(call)); }
    call.refusal = cause;
    move(call, state::refused);
    home_.yield_to(complete_refused_);
    rest_timer();
}

void requester::complete_refused() noexcept {
    for (std::size_t count = list(state::refused).size(); count > 0; --count) {
        call_slot& call = list(state::refused).front();
        call_outcome outcome{.error = call.refusal, .header = {.xid = call.shape.xid}, .results = {}};
        complete(call, outcome);
    }
}

void requester::complete(call_slot& call, call_outcome& outcome) noexcept {
    if (call.may_have_run) { outcome.error = after_a_loss(outcome.error); }
    call_completion& completion = *call.completion;
    free(call);
    if (on_drained_ != nullptr && deadlines_.empty()) { home_.yield_to(*on_drained_); }
    send_waiting();
    try {
        completion.complete(outcome);
    } catch (...) {
        // It comes out of the loop as from any handler, but not through the middle of a connection's work.
        try {
            home_.post([thrown = std::current_exception()] { std::rethrow_exception(thrown); });
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): there is no way left to tell.
        }
    }
}

void requester::free(call_slot& call) noexcept {
    if (call.deadline_hook::is_linked()) { deadlines_.erase(deadlines_.iterator_to(call)); }
    call.encoder.reset();
    call.into.clear();
    call.completion = nullptr;
    move(call, state::free);
    if (list(state::free).size() > max_free_slots) {
        list(state::free).pop_front_and_dispose(std::default_delete<call_slot>{});
    }
}

/// With no connection and no call, nothing of ours may keep the loop running.
void requester::rest_timer() noexcept {
    if (!channels_.empty() || !deadlines_.empty()) { return; }
    timer_->cancel();
    timer_due_.reset();
}

void requester::move(call_slot& call, state to) noexcept {
    list(to).splice(list(to).end(), list(call.now), slot_list::s_iterator_to(call));
    call.now = to;
}

}  // namespace rpcrdma::detail
