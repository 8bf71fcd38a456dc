/// Replies that are out of the ordinary. A client does not say what it makes of one, so that shows in what it does
/// next.

#include "trials.hpp"

namespace conform::clients {
namespace {

/// A connection may end because that call was the last of a run. The next attempt then has the first call of a run.
constexpr int attempts_to_rule_out_chance = 2;

/// The client passes if it calls again on the connection that had the reply.
void expect_to_carry_on(responder& server, const criterion& asked, const call_filter& suits,
                        const std::function<reply_options(const call&)>& how) {
    for (int attempt = 1;; ++attempt) {
        const call sole = server.await_sole(suits);
        server.answer(sole, how(sole));
        if (sole.link->wait_for_message(server.place().timeout)) { return sole.link->pass(asked); }
        if (!sole.link->has_ended()) { return; }
        if (attempt == attempts_to_rule_out_chance) {
            return sole.link->fail(asked, "the next call on the same connection", "the connection ended, twice");
        }
    }
}

/// Only a client that reads beyond the stated length can find the bait's cookie, and list on from there.
void understate_listing(responder& server, const criterion& asked, call& listing) {
    server.answer(listing, {.stated_bytes = server.tree().lay_bait(listing)});
    const call next =
        server.await([&](const call& each) { return server.tree().is_bait_taken() || each.kind == call_kind::data; });
    listing.link->expect(asked, !server.tree().is_bait_taken(), "no use of the entry that lies beyond that length",
                         "a call with that entry's cookie");
    server.answer(next);
}

/// Results that are cut short fail their call, and a run of ping's work ends at its first failure. Returns whether the
/// run went on instead. A call or two may have been on their way.
bool runs_on_after_understated_echo(responder& server, const call& echo) {
    constexpr int proof_calls = 3;
    server.answer(echo, {.stated_bytes = echo.reply.stream.size() - 8});
    for (int count = 0; count < proof_calls; ++count) {
        if (!echo.link->wait_for_message(server.place().timeout)) {
            echo.link->close();
            return false;
        }
        if (const std::optional<call> next = server.await_on(*echo.link, any_call)) { server.answer(*next); }
    }
    return true;
}

}  // namespace

void fill_raised_threshold(responder& server, const criterion& asked) {
    constexpr std::size_t usual_bytes = responder::usual_threshold_kib * std::size_t{1024};
    constexpr std::size_t header_bytes = 28;
    server.announce(announcement::of(2 * responder::usual_threshold_kib, responder::usual_threshold_kib));
    const auto comes_inline = [](const call& each) {
        const std::size_t send_bytes = header_bytes + each.reply.stream.size();
        return each.header.writes.empty() && !each.header.reply && send_bytes > usual_bytes &&
               send_bytes <= each.link->reply_threshold();
    };
    expect_to_carry_on(server, asked, comes_inline, [](const call&) { return reply_options{}; });
}

void invalidate_remotely(responder& server, const criterion& asked) {
    const call first = server.await(&call::is_work);
    server.answer(first);
    if (!first.link->may_invalidate()) { throw no_occasion{}; }
    expect_to_carry_on(
        server, asked, [](const call& each) { return each.link->may_invalidate() && !each.segments().empty(); },
        [](const call& sole) { return reply_options{.invalidate = sole.segments().front().handle}; });
}

void understate_long_reply(responder& server, const criterion& asked) {
    const auto has_long_reply = [](const call& each) {
        return (each.kind == call_kind::listing || each.program == ping_program) && each.header.writes.empty() &&
               each.has_reply_chunk() && each.reply.stream.size() > each.link->reply_threshold() / 2 &&
               each.reply.stream.size() <= capacity_of(*each.header.reply);
    };
    for (int attempt = 1;; ++attempt) {
        call sole = server.await_sole(has_long_reply);
        if (sole.kind == call_kind::listing) { return understate_listing(server, asked, sole); }
        if (runs_on_after_understated_echo(server, sole)) {
            return sole.link->fail(asked, "the end of the run, after a reply whose stated length cuts its results",
                                   "further calls");
        }
        if (attempt == attempts_to_rule_out_chance) { return sole.link->pass(asked); }
    }
}

}  // namespace conform::clients
