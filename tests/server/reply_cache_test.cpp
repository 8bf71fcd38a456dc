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
        return runs_for(client, with_xid(xid), sent, called);
    }
    bool runs_for(test_client& caller, const call_options& options, const ping::blob& sent,
                  const procedure<ping::blob, ping::blob>& called = cached) {
        const auto call = caller.start(called, sent, options);
        place.settle();
        const bool ran = !server.requests.empty();
        if (ran) { server.next_request().reply(sent); }
        REQUIRE_FALSE(caller.wait(call));
        CHECK(call->got->data == sent.data);
        return ran;
    }

    /// On the simulated device a client has the address that it dials.
    [[nodiscard]] address from_host(int number) const {
        return {transport::verbs, "192.0.2." + std::to_string(number), server.bound.port};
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
    CHECK(ours.client.counts().inline_replies == 1);

    test_client small{
        ours.place, ours.server.bound, {.connection = {.inline_send_bytes = 1024, .inline_receive_bytes = 1024}}};
    for (const bool placement : {true, false}) {
        const auto again = small.call(cached, sent, {.placement = placement, .xid = 7, .program = manual_program});
        CHECK(again->before == 1);
        CHECK(again->data == sent.data);
        CHECK(again->after == 2);
    }
    CHECK(small.counts().read_chunk_calls == 1);
    CHECK(small.counts().write_chunk_replies == 1);
    CHECK(small.counts().long_replies == 1);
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
    CHECK(again->completions == 0);
    CHECK(ours.server.requests.empty());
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

TEST_CASE("one host's flood pushes out only its own replies", "[reply-cache][limits]") {
    cached_server ours{GENERATE(reply_cache_options{.max_replies = 8}, reply_cache_options{.max_bytes = 9000})};
    const ping::blob sent{1, on_heap(1000), 2};
    std::deque<test_client> quiet;
    for (int host = 1; host <= 3; ++host) {
        CHECK(ours.runs_for(quiet.emplace_back(ours.place, ours.from_host(host)), cached_server::with_xid(7), sent));
    }
    for (std::uint32_t xid = 0; xid < 40; ++xid) { CHECK(ours.runs(xid, sent)); }
    for (test_client& each : quiet) { CHECK_FALSE(ours.runs_for(each, cached_server::with_xid(7), sent)); }

    // What was free was the flood's to use.
    CHECK_FALSE(ours.runs(35, sent));
    CHECK(ours.runs(34, sent));
}

TEST_CASE("with more hosts than places the oldest host's reply goes", "[reply-cache][limits]") {
    cached_server ours{{.max_replies = 3}};
    std::deque<test_client> hosts;
    for (int host = 1; host <= 5; ++host) {
        CHECK(ours.runs_for(hosts.emplace_back(ours.place, ours.from_host(host)), cached_server::with_xid(7), {}));
    }
    for (const int kept : {2, 3, 4}) { CHECK_FALSE(ours.runs_for(hosts[kept], cached_server::with_xid(7), {})); }
    CHECK(ours.runs_for(hosts[1], cached_server::with_xid(7), {}));
}

TEST_CASE("a host gets at most half of the places for running calls that others leave", "[reply-cache][limits]") {
    sim_world place;
    const auto cache = std::make_shared<detail::reply_cache>(reply_cache_options{}, 4);
    std::vector<request> running;
    detail::server_core server{{place.event_loop()}, place.devices(sim::role::server, {}), {}};
    server.serve_others([&](request call) {
        if (call.procedure() == 0) { return call.reply(); }
        cache->serve(std::move(call), [&](request started) { running.push_back(std::move(started)); });
    });
    const std::uint16_t port = server.listen(place.local()).value().front().port;

    test_client greedy{place, {transport::verbs, "192.0.2.1", port}};
    greedy.call(ping::null);
    greedy.start(cached);
    greedy.start(cached);
    CHECK(greedy.wait(greedy.start(cached)) == errc::connection_lost);
    CHECK(running.size() == 2);

    test_client other{place, {transport::verbs, "192.0.2.2", port}};
    const auto call = other.start(cached);
    REQUIRE(place.run_until([&] { return running.size() == 3; }));
    running.back().reply(ping::blob{});
    CHECK_FALSE(other.wait(call));
}

TEST_CASE("two users of one host do not get each other's replies", "[reply-cache]") {
    cached_server ours;
    const auto runs_as = [&](const auth_sys& user) {
        const opaque_auth credential = make_credential(user).value();
        return ours.runs_for(ours.client, {.xid = 7, .program = manual_program, .credential = &credential}, {});
    };
    CHECK(runs_as({.stamp = 1, .uid = 1000}));
    CHECK(runs_as({.stamp = 1, .uid = 1001}));
    CHECK_FALSE(runs_as({.stamp = 2, .uid = 1000}));
}

TEST_CASE("a call that was refused runs when it comes again", "[reply-cache]") {
    cached_server ours;
    const auto refused = ours.client.start(cached, {}, cached_server::with_xid(7));
    ours.server.next_request().deny(auth_status::rejected_credential);
    CHECK(ours.client.wait(refused) == errc::auth_error);
    CHECK(ours.runs(7, {}));
}

TEST_CASE("a call whose reply cannot be kept still does not run twice", "[reply-cache][limits]") {
    cached_server ours{{.max_bytes = 2500}};
    test_client other{ours.place, ours.from_host(1)};
    CHECK(ours.runs_for(other, cached_server::with_xid(7), {1, on_heap(1000), 2}));

    const ping::blob sent{1, on_heap(GENERATE(2000U, 3000U)), 2};
    CHECK(ours.runs(7, sent));
    const auto again = ours.client.start(cached, sent, cached_server::with_xid(7));
    CHECK(ours.client.wait(again) == errc::system_error);
    CHECK(ours.server.requests.empty());
    CHECK_FALSE(ours.runs_for(other, cached_server::with_xid(7), {1, on_heap(1000), 2}));
}

TEST_CASE("a request is abandoned once no connection waits for its answer", "[reply-cache][teardown]") {
    cached_server ours;
    const auto cut = [&](const call_handle<ping::blob>& call) {
        ours.place.settle();
        ours.place.net.cut();
        CHECK(ours.client.wait(call) == errc::connection_lost);
        ours.place.settle();
    };
    const auto first = ours.client.start(cached, {}, cached_server::with_xid(7));
    request queued = ours.server.next_request();
    CHECK_FALSE(queued.is_abandoned());
    cut(first);

    SECTION("a duplicate keeps it wanted") {
        const auto again = ours.client.start(cached, {}, cached_server::with_xid(7));
        ours.place.settle();
        CHECK_FALSE(queued.is_abandoned());
        cut(again);
        CHECK(queued.is_abandoned());
    }
    SECTION("a duplicate that comes too late is made to call again") {
        CHECK(queued.is_abandoned());
        const auto again = ours.client.start(cached, {}, cached_server::with_xid(7));
        ours.place.settle();
        CHECK(queued.is_abandoned());
        queued.drop();
        CHECK(ours.client.wait(again) == errc::connection_lost);
    }
    queued = {};
    CHECK(ours.runs(7, {}));
}

}  // namespace
}  // namespace rpcrdma::test
