#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr procedure<xdr::none, xdr::eligible<>> large{
    .bound = [](const xdr::none&) { return reply_bound{4, {4 << 20}}; }};
constexpr call_options by_hand{.program = manual_program};

std::unique_ptr<world> any_world() {
    const transport kind = GENERATE(transport::verbs, transport::iwarp, transport::tcp);
    return kind == transport::verbs ? std::make_unique<sim_world>() : make_real_world({kind, "127.0.0.1", 0});
}

TEST_CASE("a server that shuts down sends the replies that it owes and starts no other call", "[teardown]") {
    const auto place = any_world();
    test_server server{*place};
    test_client client{*place, server.bound};
    client.call(ping::null);
    const auto taken = client.start(large, {}, by_hand);
    request held = server.next_request();

    std::optional<std::error_code> outcome;
    server.core().shut_down(1h, [&](std::error_code error) { outcome = error; });
    const auto late = client.start(ping::null);
    place->settle();
    CHECK_FALSE(outcome);
    test_client stranger{*place, server.bound};
    CHECK(stranger.wait(stranger.start(ping::null)) == errc::connection_refused);

    const xdr::bytes data = on_heap(4 << 20);
    held.reply(xdr::eligible<>{data});
    CHECK_FALSE(client.wait(taken));
    CHECK(same(taken->got->span(), data.span()));
    CHECK(client.wait(late) == errc::connection_lost);
    CHECK(server.pings_run == 1);
    REQUIRE(place->run_until([&] { return outcome.has_value(); }));
    CHECK_FALSE(*outcome);

    server.core().shut_down(1h, [&](std::error_code error) { outcome = error; });
    CHECK(*outcome == errc::closed);
}

TEST_CASE("a shutdown ends with its grace or with close and says that replies were cut", "[teardown]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    const auto taken = client.start(large, {}, by_hand);
    const request held = server.next_request();

    std::optional<std::error_code> outcome;
    server.core().shut_down(10s, [&](std::error_code error) { outcome = error; });
    place.loop->advance(9s);
    CHECK_FALSE(outcome);
    if (GENERATE(false, true)) {
        server.core().close();
        place.settle();
    } else {
        place.loop->advance(1s);
    }
    CHECK(outcome == errc::replies_cut);
    CHECK(client.wait(taken) == errc::connection_lost);
}

TEST_CASE("a client that shuts down refuses new calls and closes after the old ones", "[teardown]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    const auto sent = client.start(ping::delay, 500);
    const auto waiting = client.start(ping::delay, 500);
    bool done = false;
    client.core->shut_down([&](std::error_code error) { done = !error; });

    CHECK(client.wait(client.start(ping::null)) == errc::closed_unsent);
    CHECK_FALSE(client.wait(sent));
    CHECK_FALSE(done);
    CHECK_FALSE(client.wait(waiting));
    place.settle();
    CHECK(done);
    CHECK(place.net.tally().open_queue_pairs == 0);
}

}  // namespace
}  // namespace rpcrdma::test
