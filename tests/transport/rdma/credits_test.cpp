#include "tests/support/catch.hpp"
#include "transport/rdma/credits.hpp"

namespace rpcrdma::detail {
namespace {

TEST_CASE("a credit window holds the second call until a reply grants credits", "[credits][rfc8166-3.3.3]") {
    credit_window window{32};
    REQUIRE(window.has_room());
    window.on_call();
    CHECK_FALSE(window.has_room());
    window.on_reply(2);
    CHECK(window.limit() == 2);
    CHECK(window.in_flight() == 0);
}

TEST_CASE("a credit window keeps a grant between one and what it asked for", "[credits][rfc8166-3.3.1]") {
    const auto [granted, limit] =
        GENERATE(table<std::uint32_t, std::uint32_t>({{0, 1}, {1, 1}, {32, 32}, {33, 32}, {0xffffffff, 32}}));
    credit_window window{32};
    window.on_call();
    window.on_reply(granted);
    CHECK(window.limit() == limit);
}

TEST_CASE("a credit window that shrinks has no room until enough calls have ended", "[credits][rfc8166-3.3.1]") {
    credit_window window{32};
    window.on_call();
    window.on_reply(5);
    while (window.has_room()) { window.on_call(); }
    CHECK(window.in_flight() == 5);
    for (int reply = 0; reply < 4; ++reply) {
        CHECK_FALSE(window.has_room());
        window.on_reply(2);
    }
    CHECK(window.has_room());
}

TEST_CASE("a grant is no larger than the Receives that back it", "[credits][rfc8166-3.3.1]") {
    credit_grant credits{32, 1};
    for (int call = 0; call < 5; ++call) { credits.on_call(); }
    CHECK(credits.receives_wanted() == 27);
    CHECK(credits.grant(27) == 32);
    CHECK(credits.grant(2) == 7);
}

TEST_CASE("a window is used up by calls that come quickly or run together", "[credits]") {
    using namespace std::chrono_literals;
    credit_grant credits{128, 1};
    credits.set_window(8);
    grant_pacer pacer;
    grant_pacer::time_point now = grant_pacer::time_point{} + 1h;
    const auto calls_until_used_up = [&](std::chrono::microseconds gap, bool is_answered) {
        for (int calls = 1; calls < 100; ++calls) {
            credits.on_call();
            now += gap;
            const bool is_used_up = pacer.wants_more(credits, now);
            if (is_answered) { credits.on_answer(); }
            if (is_used_up) { return calls; }
        }
        return 0;
    };
    CHECK(calls_until_used_up(50us, true) == 8);
    // A long path spreads them over its round trip, but for those that a new grant has let go together.
    CHECK_FALSE(pacer.wants_more(credits, now));
    CHECK(calls_until_used_up(10ms, true) == 7);
    CHECK(calls_until_used_up(10ms, true) == 0);
    CHECK(calls_until_used_up(100ms, false) == 6);
}

TEST_CASE("a window that is not used shrinks", "[credits]") {
    credit_grant credits{128, 1};
    CHECK(grant_pacer::next_window(credits, 100'000) == 128);
    CHECK(grant_pacer::next_window(credits, 10) == 64);
    CHECK(grant_pacer::next_window(credits, 0) == grant_pacer::first_window);
}

TEST_CASE("a requester overruns its grant only beyond the spare Receives", "[credits][rfc8166-3.3.1]") {
    credit_grant credits{2, 3};
    while (!credits.is_overrun(0)) { credits.on_call(); }
    CHECK(credits.active() == 2 + spare_receives);
    credits.on_answer();
    CHECK_FALSE(credits.is_overrun(3));
    CHECK(credits.is_overrun(4));
}

}  // namespace
}  // namespace rpcrdma::detail
