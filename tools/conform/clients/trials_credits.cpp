/// A connection fails these checks by itself whenever a call exceeds its credits. The trials tempt the client to that.

#include "trials.hpp"

namespace conform::clients {
namespace {

/// `held` is among calls that have taken all credits. The client passes if it sends no more, although it has more:
/// which shows when one reply with a higher grant brings two further calls.
void hold_at_limit(responder& server, const criterion& asked, const call& held) {
    connection& link = *held.link;
    const std::size_t limit = link.credits();
    const bool overran = link.wait_for_calls_in_flight(limit + 1, server.place().grace());
    send_reply(held, 2 * responder::usual_grant);
    if (!overran && link.wait_for_calls_in_flight(limit + 1, server.place().silence())) { link.pass(asked); }
}

}  // namespace

void hold_first_call(responder& server, const criterion& asked) {
    server.await([](const call& each) { return each.is_work() && each.link->replies() > 0; });
    server.disconnect();
    hold_at_limit(server, asked, server.await([](const call& each) { return each.link->replies() == 0; }));
}

void hold_calls_at_grant(responder& server, const criterion& asked) {
    const call held = server.await([](const call& each) {
        return each.kind == call_kind::data && each.link->credits() == responder::usual_grant;
    });
    if (!held.link->wait_for_calls_in_flight(responder::usual_grant, server.place().silence())) {
        return server.answer(held);
    }
    hold_at_limit(server, asked, held);
}

void hold_calls_at_shrunk_grant(responder& server, const criterion& asked) {
    server.set_grant(responder::usual_grant);
    const call busy =
        server.await([](const call& each) { return each.kind == call_kind::data && each.link->credits() > 1; });
    if (!busy.link->wait_for_calls_in_flight(2, server.place().silence())) { return server.answer(busy); }
    server.set_grant(1);
    server.answer(busy);
    const auto held = server.await_on(*busy.link, [](const call& each) { return each.link->credits() == 1; });
    if (held) { hold_at_limit(server, asked, *held); }
}

}  // namespace conform::clients
