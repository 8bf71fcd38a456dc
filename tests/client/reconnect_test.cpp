/// A client through the loss of its connections, on the simulated device.

#include "tests/support/endpoints.hpp"

#include <map>
#include <set>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr call_options manual{.program = manual_program};
constexpr procedure<> idempotent{.idempotent = true};

TEST_CASE("a call whose reply was lost is sent again only if its caller allows it", "[reconnect][rfc8166-4.5.4]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    const std::array calls{client.start(ping::null, {}, manual),
                           client.start(idempotent, {}, {.program = manual_program, .resend = false}),
                           client.start(idempotent, {}, manual),
                           client.start(ping::null, {}, {.program = manual_program, .resend = true})};
    place.settle();
    const std::deque<request> lost = std::exchange(server.requests, {});
    place.net.cut();

    CHECK(client.wait(calls[0]) == errc::connection_lost);
    CHECK(client.wait(calls[1]) == errc::connection_lost);
    std::set<std::uint32_t> resent;
    for (int round = 0; round < 2; ++round) {
        request again = server.next_request();
        place.settle();
        CHECK(server.requests.empty());  // One credit until the first reply.
        resent.insert(again.xid());
        again.reply();
    }
    CHECK(resent == std::set{lost[2].xid(), lost[3].xid()});
    CHECK_FALSE(client.wait(calls[2]));
    CHECK_FALSE(client.wait(calls[3]));
}

TEST_CASE("a client whose port turns out to be taken draws another, a few times", "[reconnect]") {
    sim_world place;
    const test_server server{place};
    const bool always = GENERATE(false, true);
    place.net.inject({.at = sim::step::establish, .persistent = always, .error = errc::address_in_use});
    test_client client{place, server.bound};
    client.start(ping::null);
    place.loop->advance(1ms);
    CHECK(server.pings_run == (always ? 0 : 1));
    CHECK(client.core->last_failure() == (always ? errc::address_in_use : std::error_code{}));
}

TEST_CASE("the completion of a lost call can already ask why", "[reconnect]") {
    const auto place = make_real_world({GENERATE(transport::iwarp, transport::tcp), "127.0.0.1", 0});
    test_server server{*place};
    test_client client{*place, server.bound};
    std::optional<std::error_code> why;
    detail::start_call(client.core->calls(), ping::null, {}, manual,
                       [&](std::error_code /*error*/, reply<xdr::none> /*got*/) { why = client.core->last_failure(); });
    server.next_request().drop();
    REQUIRE(place->run_until([&] { return why.has_value(); }));
    CHECK(*why == errc::peer_closed);
}

TEST_CASE("a call is encoded afresh for a server that comes back with smaller thresholds", "[reconnect][rfc8797-4]") {
    sim_world place;
    std::optional<test_server> server{place};
    const address where = server->bound;
    test_client client{place, where};
    const ping::blob sent{1, on_heap(2001), 2};
    const auto call = client.start(ping::echo, sent, {.program = manual_program, .resend = true});
    const request lost = server->next_request();
    server.reset();
    place.loop->advance(10s);

    server.emplace(place, server_options{{.inline_send_bytes = 1024, .inline_receive_bytes = 1024}}, where.port);
    request again = server->next_request();
    again.reply(again.decode<ping::blob>().value());
    REQUIRE_FALSE(client.wait(call));
    CHECK(call->got->data == sent.data);
    CHECK(client.counts().read_chunk_calls == 1);
    CHECK(client.counts().write_chunk_replies == 1);
}

TEST_CASE("attempts back off with jitter up to a cap and end when no call waits", "[reconnect]") {
    sim_world place;
    std::vector<sim::time_point> attempts;
    const log_sink note = [&](log_level, std::string_view line) {
        if (line.starts_with("cannot connect")) { attempts.push_back(place.loop->now()); }
    };
    test_server server{place};
    test_client client{
        place, server.bound, {.connection = {.log = note}, .min_reconnect_delay = 100ms, .max_reconnect_delay = 400ms}};
    client.call(ping::null);
    const auto seen = client.start(idempotent, {}, {.timeout = 2s, .program = manual_program});
    place.settle();
    place.net.set_connects(sim::connects::refused);
    place.net.cut();
    place.loop->run_until_idle();
    const auto unseen = client.start(ping::null, {}, {.timeout = 1s});

    CHECK(client.wait(unseen) == errc::timed_out_unsent);
    CHECK(client.wait(seen) == errc::timed_out);
    CHECK(client.core->last_failure() == errc::connection_refused);
    place.loop->advance(1min);
    std::vector<long> waits_ms;
    for (std::size_t index = 1; index < attempts.size(); ++index) {
        waits_ms.push_back((attempts[index] - attempts[index - 1]) / 1ms);
    }
    CAPTURE(waits_ms);
    REQUIRE(waits_ms.size() >= 5);
    CHECK(waits_ms[0] >= 100);
    CHECK(waits_ms[0] <= 150);
    CHECK(waits_ms[1] >= 200);
    CHECK(waits_ms[1] <= 300);
    const std::set<long> at_cap{waits_ms.begin() + 2, waits_ms.end()};
    REQUIRE(at_cap.size() > 1);
    CHECK(*at_cap.begin() >= 266);
    CHECK(*at_cap.rbegin() <= 400);
    CHECK(attempts.back() - attempts.front() < 2s);
}

TEST_CASE("a call that breaks every connection is given up and the others go through", "[reconnect][rfc8166-4.5.3]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.max_sends = 3}};
    const auto poison = client.start(idempotent, {}, manual);
    const auto other = client.start(idempotent);
    for (int round = 0; round < 3; ++round) { server.next_request().drop(); }
    CHECK(client.wait(poison) == errc::connection_lost);
    CHECK_FALSE(client.wait(other));
    place.settle();
    CHECK(server.requests.empty());
}

TEST_CASE("calls take the least loaded connection and one that is stuck starves no other", "[connections]") {
    sim_world place;
    test_server server{place, {.connection = {.credits = 4}}};
    test_client client{place, server.bound, {.connections = 3}};
    const auto stuck = client.start(ping::null, {}, manual);
    const request held = server.next_request();
    for (int round = 0; round < 20; ++round) { client.call(ping::null); }
    CHECK(client.counts().connections == 3);

    std::map<std::uint64_t, int> load;
    for (int round = 0; round < 5; ++round) { client.start(ping::null, {}, manual); }
    place.settle();
    for (const request& each : server.requests) { ++load[each.peer().id()]; }
    CHECK(load.size() == 2);
    CHECK_FALSE(load.contains(held.peer().id()));
    CHECK(stuck->completions == 0);
}

TEST_CASE("a keep-alive finds a dead server and leaves a living one alone", "[keep-alive]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.keep_alive = 10s}};
    client.call(ping::null);
    place.loop->advance(65s);
    CHECK(server.pings_run == 4);
    CHECK(client.core->connection() != nullptr);

    place.net.freeze();
    place.loop->advance(30s);
    CHECK(client.core->last_failure() == errc::peer_silent);
    place.net.thaw();
}

TEST_CASE("a peer that stalls loses its connection and an idle one does not", "[limits]") {
    sim_world place;
    test_server server{place, {.connection = {.stall_timeout = 5s}}};
    test_client client{place, server.bound};
    client.call(ping::echo, {1, on_heap(9000), 2});
    place.loop->advance(1min);
    CHECK(place.net.counts(sim::role::server).open_queue_pairs == 1);

    const xdr::bytes data = in_pool(xdr::pool{}, 9000);
    client.start(ping::read, {0, 9000}, manual);
    request held = server.next_request();
    place.net.freeze();
    held.reply(xdr::eligible<>{data});
    place.loop->advance(10s);
    CHECK(place.net.counts(sim::role::server).open_queue_pairs == 0);
    CHECK(data.unique());
    place.net.thaw();
}

}  // namespace
}  // namespace rpcrdma::test
