/// Sizing, batching, connecting and closing, between our client and our server on the simulated device.

#include "tests/support/endpoints.hpp"
#include "transport/rdma/queue_plan.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

/// Keeps `depth` NULL calls under way until `count` have been answered.
void pump(world& place, test_client& client, int depth, int count) {
    int started = 0;
    int answered = 0;
    std::function<void()> start = [&] {
        ++started;
        detail::start_call(client.core->calls(), ping::null, {}, {}, [&](std::error_code error, reply<xdr::none>) {
            answered += error ? 0 : 1;
            if (started < count) { start(); }
        });
    };
    while (started < depth) { start(); }
    REQUIRE(place.run_until([&] { return answered == count; }));
}

TEST_CASE("queues fit the device and hold all that can complete", "[sizing]") {
    const std::uint32_t credits = GENERATE(1U, 2U, 3U, 4U, 7U, 128U, max_credits);
    const std::uint32_t depth = GENERATE(6U, 8U, 100U, 32768U);
    const std::uint32_t completions = GENERATE(16U, 300U, 65536U);
    const auto plan = detail::plan_queues({.credits = credits},
                                          {.device = {}, .max_queue_depth = depth, .max_completions = completions});
    REQUIRE(plan);
    const detail::queue_sizes& sizes = plan->sizes;
    CHECK(plan->credits >= 1);
    CHECK(plan->credits <= credits);
    CHECK(plan->receive_batch == std::max(plan->credits / 4, 1U));
    CHECK(sizes.receive_depth >= plan->credits + plan->reverse_credits + detail::spare_receives);
    CHECK(std::max(sizes.send_depth, sizes.receive_depth) <= depth);
    CHECK(sizes.completion_depth == sizes.send_depth + sizes.receive_depth);
    CHECK(sizes.completion_depth <= completions);
    if (depth == 32768 && completions == 65536) { CHECK(plan->credits == credits); }
}

TEST_CASE("credits shrink to fit the device or connecting names the limit", "[sizing]") {
    sim_world place;
    test_server server{place};
    place.client_device.capabilities.max_queue_depth = 12;
    test_client fits{place, server.bound};
    pump(place, fits, 50, 200);
    CHECK(fits.info().credits == 7);

    place.client_device.capabilities.max_queue_depth = 4;
    test_client too_small{place, server.bound};
    CHECK(too_small.wait(too_small.start(ping::null)) == errc::device_too_small);
}

TEST_CASE("the inline size falls back to what the device takes and reads back what it granted", "[sizing]") {
    using grant = std::optional<std::uint32_t>;
    const auto [limit, granted, expected] = GENERATE(table<std::uint32_t, grant, std::uint32_t>(
        {{512, {}, 256}, {80, {}, 80}, {101, {}, 96}, {16, {}, 16}, {0, {}, 0}, {512, 60, 60}, {512, 400, 400}}));
    sim_world place{{.max_inline_bytes = limit, .granted_inline_bytes = granted}};
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    CHECK(client.info().max_inline_data == expected);
    CHECK(place.net.counts(sim::role::client).inline_sends == (expected >= 68 ? 1 : 0));
    CHECK(place.net.counts(sim::role::server).inline_sends == (expected >= 52 ? 1 : 0));

    client.start(ping::null, {}, {.program = manual_program});
    CHECK(server.next_request().connection().max_inline_data == expected);
}

TEST_CASE("under load Receives go in batches and few Sends are signaled", "[batching]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    constexpr int calls = 6400;
    pump(place, client, 128, calls);
    for (const auto side : {sim::role::client, sim::role::server}) {
        const sim::device_counts& device = place.net.counts(side);
        CHECK(device.receive_post_calls <= calls / 32 + 2);
        // One in 64, and the first after each block of 16 KiB that small messages have filled.
        CHECK(device.signaled_sends <= calls / 64 + calls * 68 / 16384);
    }
    CHECK(client.counts().send_posts == place.net.counts(sim::role::client).post_calls);
    CHECK(client.counts().signaled_requests == place.net.counts(sim::role::client).signaled_sends);
}

TEST_CASE("the calls that one turn starts are posted together", "[batching]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    pump(place, client, 50, 50);
    CHECK(place.net.counts(sim::role::client).post_calls == 2);
}

TEST_CASE("memory that a reply holds comes back although traffic stops", "[send-ring]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    const xdr::bytes data = in_pool(xdr::pool{}, GENERATE(3000U, 30000U));
    const auto call = client.start(ping::read, {0, ping::size_of(data)}, {.program = manual_program});
    server.next_request().reply(xdr::eligible<>{data});
    REQUIRE_FALSE(client.wait(call));
    place.settle();
    CHECK(data.unique());
    CHECK(server.counts().copied_bytes == 0);
}

TEST_CASE("replies that are kept pin a bounded number of Receive buffers", "[receives]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.connection = {.credits = 4, .max_pool_bytes = 256 * 1024}}};
    std::vector<reply<ping::blob>> kept;
    kept.reserve(500);
    for (std::uint32_t index = 0; index < 500; ++index) {
        kept.push_back(client.call(ping::echo, {0, on_heap(100, index), 0}));
    }
    for (std::uint32_t index = 0; index < 500; ++index) {
        REQUIRE(same(kept[index]->data.span(), pattern(100, index)));
    }

    kept.clear();
    client.call(ping::null);
    const std::uint64_t copied = client.counts().copied_bytes;
    client.call(ping::null);
    CHECK(client.counts().copied_bytes == copied);
}

TEST_CASE("each connection negotiates from the configuration with keys of its own", "[rfc8797-4][rfc8166-8.1.1]") {
    sim_world place;
    std::optional<test_server> server{place};
    const address where = server->bound;
    test_client client{place, where};
    const ping::blob sent{1, on_heap(2001), 2};

    for (const std::uint32_t threshold : {4096U, 1024U, 4096U}) {
        server.reset();
        server.emplace(place, server_options{{.inline_send_bytes = threshold, .inline_receive_bytes = threshold}},
                       where.port);
        CHECK(client.call(ping::echo, sent)->data == sent.data);
        CHECK(client.info().inline_send_bytes == threshold);
        CHECK(server->counts().read_chunk_calls == (threshold == 1024 ? 1 : 0));
    }
}

TEST_CASE("a call that waits for a credit is sent on the next connection", "[rfc8166-3.3.3]") {
    sim_world place;
    test_server server{place, {.connection = {.credits = 1}}};
    test_client client{place, server.bound};
    const auto sent = client.start(ping::null, {}, {.program = manual_program});
    const auto waiting = client.start(ping::read, {0, 9000});
    const request held = server.next_request();
    place.net.cut();
    CHECK(client.wait(sent) == errc::connection_lost);
    CHECK_FALSE(client.wait(waiting));
}

TEST_CASE("a silent host fails the waiting calls when the time to connect is up", "[connect]") {
    sim_world place;
    test_server server{place};
    place.net.set_connects(sim::connects::ignored);
    test_client client{place, server.bound, {.connection = {.connect_timeout = 3s}}};
    const auto start = place.loop->now();
    const auto hurried = client.start(ping::null, {}, {.timeout = 1s});
    const auto patient = client.start(ping::null);
    CHECK(client.wait(hurried) == errc::timed_out_unsent);
    CHECK(client.wait(patient) == errc::connect_timed_out);
    CHECK(place.loop->now() - start == 3s);
}

TEST_CASE("closing a frozen connection ends calls in every state at once", "[teardown]") {
    sim_world place{with_windows()};
    test_server server{place, {.connection = {.credits = 2}}};
    test_client client{place, server.bound};
    client.call(ping::null);
    place.net.freeze();
    const ping::blob large{1, on_heap(9001), 2};
    const std::array calls{client.start(ping::echo, large), client.start(ping::echo, large),
                           client.start(ping::echo, large)};
    place.settle();

    const auto start = place.loop->now();
    client.core->close();
    CHECK(client.wait(calls[0]) == errc::closed);
    CHECK(client.wait(calls[1]) == errc::closed);
    CHECK(client.wait(calls[2]) == errc::closed_unsent);
    CHECK(client.wait(client.start(ping::null)) == errc::closed_unsent);
    CHECK(place.loop->now() == start);
    CHECK(large.data.unique());
    place.net.thaw();
}

TEST_CASE("a failure at any step of the device leaks nothing and the next call succeeds", "[teardown]") {
    using enum sim::step;
    const sim::step at =
        GENERATE(register_remote, deregister, register_local, post, post_receives, create_queues, establish);
    const bool persistent = GENERATE(false, true);
    const bool windows = GENERATE(false, true);
    const ping::blob sent{1, on_heap(9001), 2};

    for (std::size_t nth = 1;; nth += 1 + nth / 8) {
        CAPTURE(at, persistent, windows, nth);
        sim_world place{windows ? with_windows() : sim::device_profile{}};
        const connection_options few{.credits = 4};
        test_server server{place, {.connection = few}};
        test_client client{place, server.bound, {.connection = few}};
        place.net.inject({.at = at, .nth = nth, .persistent = persistent});
        const std::array calls{client.start(ping::echo, sent), client.start(ping::echo, sent),
                               client.start(ping::echo, sent)};
        std::size_t may_have = 0;
        for (const auto& call : calls) {
            const std::error_code error = client.wait(call);
            CHECK(error != errc::timed_out);
            if (!error) { CHECK(same(call->got->data.span(), sent.data.span())); }
            may_have += may_have_run(error) ? 1 : 0;
        }
        place.settle();
        CHECK(server.pings_run <= may_have);
        if (place.net.faults_fired() == 0) {
            CHECK(nth > 1);
            break;
        }
        place.net.clear_faults();
        client.call(ping::echo, sent);
    }
}

TEST_CASE("a cut during any transfer ends the call once and never runs half of it", "[teardown]") {
    const ping::blob_pair sent{{1, on_heap(9001, 1), 2}, {3, on_heap(9002, 2), 4}};
    const bool windows = GENERATE(false, true);
    // The call's Send, two Reads, two Writes and the reply's Send.
    const int cut_at = GENERATE(0, 1, 2, 3, 4, 5);
    sim_world place{windows ? with_windows() : sim::device_profile{}};
    test_server server{place};
    test_client client{place, server.bound, {.all_chunk_forms = true}};
    int transfers = 0;
    place.net.tap([&](const sim::transfer&) {
        if (transfers++ == cut_at) { place.net.cut(); }
    });
    CHECK(client.wait(client.start(ping::pair, sent)) == errc::connection_lost);
    CHECK(server.pings_run == (cut_at >= 3 ? 1 : 0));
    CHECK(client.call(ping::pair, sent)->second.data == sent.second.data);
}

TEST_CASE("a call that breaks a limit of the client is refused unsent", "[limits]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.connection = {.max_message_bytes = 10'000}, .max_calls = 2}};
    CHECK(client.wait(client.start(ping::write, {false, on_heap(10'000)})) == errc::call_too_large);
    CHECK(client.wait(client.start(ping::read, {0, 0xffffffff})) == errc::call_too_large);
    CHECK(client.wait(client.start(ping::null, {}, {.bound = reply_bound{0xffffffff}})) == errc::call_too_large);
    const opaque_auth huge{auth_flavor::sys, on_heap(401)};
    CHECK(client.wait(client.start(ping::null, {}, {.credential = &huge})) == errc::credentials_too_large);

    const std::array calls{client.start(ping::null), client.start(ping::null), client.start(ping::null)};
    CHECK(client.wait(calls[2]) == errc::backlog_full);
    CHECK_FALSE(client.wait(calls[1]));
    CHECK(server.pings_run == 2);
}

TEST_CASE("calls wait for memory that other calls hold", "[limits]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound, {.connection = {.max_pool_bytes = 1 << 20}}};
    int answered = 0;
    for (int index = 0; index < 20; ++index) {
        detail::start_call(client.core->calls(), ping::read, {0, 300'000}, {},
                           [&](std::error_code error, reply<xdr::eligible<>>) { answered += error ? 1000 : 1; });
    }
    REQUIRE(place.run_until([&] { return answered >= 20; }));
    CHECK(answered == 20);
}

TEST_CASE("polling stops once a connection has been idle for its time", "[polling]") {
    sim_world place;
    const connection_options polling{.busy_poll = 1ms};
    test_server server{place, {.connection = polling}};
    test_client client{place, server.bound, {.connection = polling}};
    client.call(ping::null);
    const auto turns_in = [&](sim::duration span) {
        int turns = 0;
        static_cast<void>(place.loop->run_until([&] { return ++turns < 0; }, span));
        return turns;
    };
    CHECK(turns_in(2ms) > 100);
    CHECK(turns_in(900ms) < 5);  // Each link and pool has its idle tick after that.
    client.call(ping::null);
}

}  // namespace
}  // namespace rpcrdma::test
