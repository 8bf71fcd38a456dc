/// What one client does with the server's memory does not stop another.

#include "tests/server/raw_calls.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t mib = 1 << 20;
const address loopback{transport::tcp, "127.0.0.1", 0};
constexpr procedure<xdr::eligible<>> store{};

std::uint64_t working_bytes(test_server& server) {
    const memory_gauges held = server.core().statistics().memory;
    return held.calls + held.reserved + held.replies;
}

struct simulated_hosts {
    explicit simulated_hosts(const server_options& options = {}) : server{place, options} {}

    test_client& add(const std::string& host, const client_options& options = {}) {
        place.client_device.host = host;
        clients.emplace_back(place, server.bound, options).call(ping::null);
        place.settle();
        return clients.back();
    }
    /// The calls arrive, and then their host is paused.
    void stall(test_client& client, const std::string& host, std::size_t calls, bool reads) {
        for (std::size_t count = 0; count < calls; ++count) {
            if (reads) {
                client.start(ping::read, {0, mib});
            } else {
                client.start(ping::write, {false, data});
            }
        }
        place.loop->advance(place.client_device.latency + 1us);
        place.net.pause(host);
    }
    [[nodiscard]] detail::duration time_for_read_and_write(test_client& polite) const {
        const detail::time_point start = place.loop->now();
        polite.call(ping::write, {false, data});
        polite.call(ping::read, {0, mib});
        return place.loop->now() - start;
    }

    sim_world place;
    test_server server;
    xdr::bytes data = xdr::pool{}.take(mib);
    std::deque<test_client> clients;
};

TEST_CASE("a paused host with sixteen connections full of WRITEs delays no other", "[sharing]") {
    simulated_hosts all{{.max_fetched_bytes = GENERATE(std::size_t{64} << 20, server_options{}.max_fetched_bytes)}};
    test_client& polite = all.add("192.0.2.1");
    test_client& paused = all.add("192.0.2.2", {.connections = 16});
    for (int round = 0; round < 32; ++round) { paused.start(ping::null); }
    all.place.settle();
    all.stall(paused, "192.0.2.2", 256, false);
    CHECK(working_bytes(all.server) >= 16 * mib);
    CHECK(all.time_for_read_and_write(polite) < 1ms);
    CHECK(all.server.core().statistics().hosts.front().host == "192.0.2.2");
}

TEST_CASE("a hundred stalled hosts stay within the limit and delay no other", "[sharing]") {
    simulated_hosts all;
    test_client& polite = all.add("192.0.2.200");
    for (int host = 1; host <= 100; ++host) {
        const std::string name = "192.0.2." + std::to_string(host);
        all.stall(all.add(name), name, 4, host % 2 == 0);
    }
    CHECK(working_bytes(all.server) >= 300 * mib);
    CHECK(working_bytes(all.server) <= 768 * mib);
    CHECK(all.time_for_read_and_write(polite) < 1ms);
    CHECK(all.server.core().statistics().open_connections == 101);
}

TEST_CASE("stalled hosts that use up even the reserve lose their connections to one that starves", "[sharing]") {
    simulated_hosts all{{.max_held_bytes = 8 * mib}};
    test_client& polite = all.add("192.0.2.200");
    const test_client& idle = all.add("192.0.2.201");
    for (int host = 1; host <= 6; ++host) {
        const std::string name = "192.0.2." + std::to_string(host);
        all.stall(all.add(name), name, 1, false);
    }
    all.place.loop->advance(10s);
    CHECK(all.server.core().statistics().open_connections == 8);
    CHECK(all.time_for_read_and_write(polite) < 1s);
    CHECK(all.server.core().statistics().open_connections == 2);
    CHECK(idle.counts().connections == 1);
}

TEST_CASE("a client whose replies do not leave has no more calls started than its share holds", "[sharing]") {
    simulated_hosts all{{.max_held_bytes = 32 * mib}};
    test_client& reader = all.add("192.0.2.1");
    all.stall(reader, "192.0.2.1", 100, true);
    all.place.settle();
    CHECK(all.server.pings_run <= 1 + 12);
    all.place.net.resume("192.0.2.1");
    all.place.settle();
    CHECK(all.server.pings_run == 1 + 100);
    CHECK(working_bytes(all.server) == 0);
}

TEST_CASE("a reservation waits for the connection's earlier replies and is resumed once", "[sharing]") {
    simulated_hosts all{{.max_unsent_bytes = 2 * mib}};
    test_client& client = all.add("192.0.2.1");
    std::deque<request> ready;
    for (int count = 0; count < 4; ++count) {
        client.start(ping::null, {}, {.program = manual_program});
        all.server.next_request().reserve(mib, [&](request call) { ready.push_back(std::move(call)); });
    }
    all.place.settle();
    REQUIRE(ready.size() == 2);
    CHECK(all.server.core().statistics().memory.reserved == 2 * mib);
    ready[0].reply();
    all.place.settle();
    REQUIRE(ready.size() == 3);

    client.core->close();
    all.place.settle();
    REQUIRE(ready.size() == 4);
    CHECK(ready[3].is_abandoned());
    ready.clear();
    CHECK(working_bytes(all.server) == 0);
}

TEST_CASE("a record mark alone takes no memory", "[sharing][rfc5531-11]") {
    const auto place = make_real_world(loopback);
    test_server server{*place};
    const blob start = to_bytes({0x80000000 + 16 * mib}) + blob(GENERATE(0, 100));
    std::deque<mock_socket> claimants;
    while (claimants.size() < 80) { claimants.emplace_back(mock_socket::connect(*place, server.bound)).write(start); }
    test_client client{*place, server.bound};
    client.start(store, on_heap(mib), {.program = manual_program});
    CHECK(server.next_request().memory().mapped_bytes() < 8 * mib);
}

TEST_CASE("clients that stop in small records leave the pool to a large one", "[sharing]") {
    const auto place = make_real_world(loopback);
    test_server server{*place, {.connection = {.max_pool_bytes = 2 * mib}}};
    std::deque<mock_socket> stopped;
    while (stopped.size() < 60) {
        stopped.emplace_back(mock_socket::connect(*place, server.bound)).write(to_bytes({0x80000000 + 32'000, 0}));
    }
    test_client client{*place, server.bound};
    client.start(store, on_heap(mib), {.program = manual_program});
    CHECK(server.next_request().decode<xdr::eligible<>>().value().size() == mib);
    CHECK(server.core().statistics().open_connections == 61);
}

TEST_CASE("honest TCP writers are held back and not closed while the disk is slow", "[sharing]") {
    const auto place = make_real_world(loopback);
    test_server server{*place, {.connection = {.max_pool_bytes = 16 * mib}}};
    const xdr::bytes data = on_heap(GENERATE(1U, 3U) * std::size_t{mib});
    std::deque<test_client> writers;
    std::vector<call_handle<xdr::none>> calls;
    while (writers.size() < 8) {
        test_client& each = writers.emplace_back(*place, server.bound);
        for (int count = 0; count < 6; ++count) {
            calls.push_back(each.start(store, data, {.program = manual_program}));
        }
    }
    REQUIRE(place->run_until([&] { return server.counts().memory_waits > 0; }));
    for (std::size_t left = calls.size(); left > 0; --left) {
        request next = server.next_request();
        CHECK(working_bytes(server) <= 12 * mib + data.size());
        CHECK(next.decode<xdr::eligible<>>().value() == data);
        next.reply();
    }
    for (const auto& each : calls) { CHECK_FALSE(writers.front().wait(each)); }
    CHECK(server.counts().connections == writers.size());
}

TEST_CASE("a greedy reader has a quantum of each turn", "[sharing]") {
    const auto place = make_real_world({GENERATE(transport::tcp, transport::iwarp), "127.0.0.1", 0});
    test_server server{*place};
    test_client greedy{*place, server.bound};
    greedy.call(ping::null);
    call_handle<xdr::eligible<>> last;
    for (int count = 0; count < 40; ++count) { last = greedy.start(ping::read, {0, mib}); }

    std::size_t most_in_a_turn = 0;
    std::size_t before = server.pings_run;
    detail::task bystander{[&] {
        most_in_a_turn = std::max(most_in_a_turn, server.pings_run - std::exchange(before, server.pings_run));
        place->event_loop()->yield_to(bystander);
    }};
    place->event_loop()->yield_to(bystander);
    CHECK_FALSE(greedy.wait(last));
    CHECK(most_in_a_turn >= 1);
    CHECK(most_in_a_turn <= 4);
}

}  // namespace
}  // namespace rpcrdma::test
