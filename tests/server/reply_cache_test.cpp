#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr procedure<ping::blob, ping::blob> cached{.number = cached_procedure, .bound = ping::echo.bound};

struct cached_server {
    explicit cached_server(const reply_cache_options& limits = {}) : server{place, {.reply_cache = limits}} {}

    static call_options with_xid(std::uint32_t xid) { return {.xid = xid, .program = manual_program}; }
    /// Makes the call, and returns whether the handler ran.
    bool runs(std::uint32_t xid, const ping::blob& sent, const procedure<ping::blob, ping::blob>& called = cached) {
        const auto call = client.start(called, sent, with_xid(xid));
        place.settle();
        const bool ran = !server.requests.empty();
        if (ran) { server.next_request().reply(sent); }
        REQUIRE_FALSE(client.wait(call));
        CHECK(call->got->data == sent.data);
        return ran;
    }

    sim_world place;
    test_server server;
    test_client client{place, server.bound};
};

TEST_CASE("a call that comes again runs once and its reply is laid out for the new chunks",
          "[reply-cache][rfc8166-4.3]") {
    cached_server ours;
    const ping::blob sent{1, on_heap(GENERATE(1001U, 2002U)), 2};
    CHECK(ours.runs(7, sent));
    CHECK(ours.client.tally().inline_replies == 1);

    test_client small{
        ours.place, ours.server.bound, {.connection = {.inline_send_bytes = 1024, .inline_receive_bytes = 1024}}};
    for (const bool placement : {true, false}) {
        const auto again = small.call(cached, sent, {.placement = placement, .xid = 7, .program = manual_program});
        CHECK((again->before == 1 && again->data == sent.data && again->after == 2));
    }
    CHECK((small.tally().read_chunk_calls == 1 && small.tally().write_chunk_replies == 1 &&
           small.tally().long_replies == 1));
    CHECK(ours.server.requests.empty());
}

TEST_CASE("a call that comes again while the first runs gets the first one's answer", "[reply-cache]") {
    cached_server ours;
    const ping::blob sent{1, on_heap(9001), 2};
    const auto lost = ours.client.start(cached, sent, cached_server::with_xid(7));
    request running = ours.server.next_request();
    ours.place.net.cut();
    CHECK(ours.client.wait(lost) == errc::connection_lost);

    const auto again = ours.client.start(cached, sent, cached_server::with_xid(7));
    ours.place.settle();
    CHECK((again->completions == 0 && ours.server.requests.empty()));
    SECTION("a reply") {
        running.reply(sent);
        REQUIRE_FALSE(ours.client.wait(again));
        CHECK(again->got->data == sent.data);
    }
    SECTION("a failure") {
        running = {};
        CHECK(ours.client.wait(again) == errc::system_error);
    }
    SECTION("none, which lets it run again") {
        running.drop();
        CHECK(ours.client.wait(again) == errc::connection_lost);
        CHECK(ours.runs(7, sent));
    }
}

TEST_CASE("only so many duplicates wait for one call", "[reply-cache][limits]") {
    cached_server ours;
    std::deque<test_client> clients;
    std::vector<call_handle<ping::blob>> calls;
    while (calls.size() < 10) {
        calls.push_back(
            clients.emplace_back(ours.place, ours.server.bound).start(cached, {}, cached_server::with_xid(7)));
        ours.place.settle();
    }
    ours.server.next_request().reply(ping::blob{});
    for (std::size_t index = 0; index < calls.size(); ++index) {
        CHECK(clients[index].wait(calls[index]) == (index == 1 ? errc::connection_lost : std::error_code{}));
    }
}

TEST_CASE("another XID or other arguments or a procedure that is not cached make another call", "[reply-cache]") {
    cached_server ours;
    CHECK(ours.runs(7, {1, on_heap(2000), 2}));
    CHECK(ours.runs(8, {1, on_heap(2000), 2}));
    CHECK(ours.runs(7, {1, on_heap(2000, 1), 2}));
    CHECK(ours.runs(7, {1, on_heap(2004), 2}));
    CHECK(ours.runs(7, {1, on_heap(2000), 2}, ping::echo));
    CHECK(ours.runs(7, {1, on_heap(2000), 2}, ping::echo));
    CHECK_FALSE(ours.runs(7, {1, on_heap(2000), 2}));
}

TEST_CASE("the oldest replies go when there are too many or they are too large or too old", "[reply-cache][limits]") {
    const reply_cache_options limits =
        GENERATE(reply_cache_options{.max_replies = 2}, reply_cache_options{.max_bytes = 2500},
                 reply_cache_options{.lifetime = 25s});
    cached_server ours{limits};
    const ping::blob sent{1, on_heap(1000), 2};
    for (const std::uint32_t xid : {1, 2, 3}) {
        CHECK(ours.runs(xid, sent));
        ours.place.loop->advance(10s);
    }
    CHECK_FALSE(ours.runs(3, sent));
    CHECK_FALSE(ours.runs(2, sent));
    CHECK(ours.runs(1, sent));
}

}  // namespace
}  // namespace rpcrdma::test
