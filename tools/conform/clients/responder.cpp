#include "responder.hpp"

#include "call_intake.hpp"

namespace conform::clients {
namespace {

/// As many as Linux's nconnect can ask for.
constexpr std::size_t max_connections = 16;
/// A few rounds of the work.
constexpr std::size_t calls_per_trial = 500;
constexpr int timeouts_per_trial = 6;

}  // namespace

responder::responder(venue place, std::unique_ptr<detail::listener> listener)
    : place_{std::move(place)}, listener_{std::move(listener)} {
    begin_trial();
    listener_->start(place_.event_loop, std::bind_front(&responder::admit, this), [](std::error_code) {});
}

void responder::admit(std::unique_ptr<detail::connect_request> client) {
    if (client_host_.empty()) { client_host_ = client->remote().host(); }
    std::erase_if(connections_, [](const auto& each) { return each->has_ended(); });
    if (client->remote().host() != client_host_ || connections_.size() == max_connections) { return; }
    connections_.push_back(std::make_shared<connection>(place_, findings_, announcement_, std::move(client)));
}

void responder::wait_for_work(duration limit) {
    const detail::time_point end = place_.event_loop.now() + limit;
    while (place_.event_loop.now() < end && wait_for_message(end - place_.event_loop.now())) {
        const std::optional<call> next = take_next();
        if (!next) { return; }
        answer(*next);
        if (next->kind == call_kind::data) { return; }
    }
}

void responder::see_off() {
    tree_.show_done();
    begin_trial();
    const auto has_left = [this] { return std::ranges::all_of(connections_, &connection::has_ended); };
    // The client may be between two connections: for seconds if a trial has ended the last, and else briefly.
    for (duration gap = place_.timeout; calls_left_ > 0 && place_.event_loop.now() < deadline_; gap = place_.grace()) {
        if (!wait_for_message(place_.timeout, has_left) && !wait_for_message(gap)) { return; }
        --calls_left_;
        if (const std::optional<call> next = take_next()) { answer(*next); }
    }
}

void responder::begin_trial() {
    announcement_ = announcement::of(usual_threshold_kib, usual_threshold_kib);
    grant_ = usual_grant;
    calls_left_ = calls_per_trial;
    deadline_ = place_.event_loop.now() + timeouts_per_trial * place_.timeout;
    for (const auto& each : connections_) {
        if (each->is_owed_a_reply()) { each->close(); }
    }
}

call responder::await(const call_filter& suits) { return serve(suits, never).value(); }

std::optional<call> responder::await_on(const connection& link, const call_filter& suits) {
    return serve([&](const call& each) { return each.link.get() == &link && suits(each); },
                 [&] { return link.has_ended(); });
}

call responder::await_sole(const call_filter& suits) {
    set_grant(1);
    for (;;) {
        call sole = await([&](const call& each) { return each.is_work() && each.link->credits() == 1 && suits(each); });
        if (!sole.link->wait_for_calls_in_flight(2, place_.silence()) && !sole.link->has_ended()) { return sole; }
        answer(sole);
    }
}

void responder::serve_until(const condition& done) {
    serve([](const call&) { return false; }, done);
}

void responder::disconnect() noexcept {
    for (const auto& each : connections_) { each->close(); }
}

bool responder::wait_for_message(duration limit, const condition& give_up) {
    const auto has_message = [this] {
        std::ranges::for_each(connections_, &connection::require_own_health);
        return std::ranges::any_of(connections_, &connection::has_message);
    };
    place_.run_until([&] { return give_up() || has_message(); }, limit);
    return !give_up() && has_message();
}

std::optional<call> responder::take_next() {
    // The connection goes to the back, so that each gets its turn.
    const auto ready = std::ranges::find_if(connections_, &connection::has_message);
    std::rotate(ready, ready + 1, connections_.end());
    ++messages_taken_;
    return take_call(std::shared_ptr{connections_.back()}, tree_, grant_);
}

std::optional<call> responder::serve(const call_filter& suits, const condition& give_up) {
    while (wait_for_message(place_.patience(), give_up)) {
        if (calls_left_ == 0 || place_.event_loop.now() > deadline_) { throw no_occasion{}; }
        --calls_left_;
        std::optional<call> next = take_next();
        if (!next) { continue; }
        const bool is_current = next->link->announced() == announcement_;
        if (is_current && suits(*next)) { return next; }
        // A client may wait for seconds after a connection on which it had no reply.
        if (!is_current && next->is_work() && next->link->replies() > 0) {
            next->link->close();
        } else {
            answer(*next);
        }
    }
    if (!give_up()) { throw client_gone{}; }
    return std::nullopt;
}

}  // namespace conform::clients
