/// Grants, slots and statistics on a server with many connections.

#include "tests/support/endpoints.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

struct many_clients {
    explicit many_clients(const server_options& options = {}) : server{place, options} {}

    test_client& connect(const std::string& host) {
        place.client_device.host = host;
        return clients.emplace_back(place, server.bound);
    }
    test_client& add(const std::string& host) {
        connect(host).call(ping::null);
        return clients.back();
    }
    void crowd() {
        while (clients.size() < detail::few_connections) { add("192.0.2.1"); }
    }
    static std::uint32_t window_of(const test_client& client) { return client.core->connection()->calls().window(); }
    /// Returns the window after it.
    static std::uint32_t fill_window(test_client& client) {
        call_handle<xdr::none> last;
        for (std::uint32_t count = window_of(client); count > 0; --count) { last = client.start(ping::null); }
        REQUIRE_FALSE(client.wait(last));
        return window_of(client);
    }
    [[nodiscard]] std::size_t connections_of(const std::string& host) {
        return std::ranges::count(server.core().statistics().connections, host,
                                  [](const connection_snapshot& each) { return each.info.remote.host; });
    }

    sim_world place;
    test_server server;
    std::deque<test_client> clients;
};

TEST_CASE("beyond the first few connections a grant follows the load", "[credits][rfc8166-3.3.1]") {
    many_clients all;
    all.crowd();
    CHECK(all.window_of(all.clients.back()) == 128);
    const std::size_t posted = all.place.net.counts(sim::role::server).receives_posted;
    test_client& late = all.add("192.0.2.2");
    CHECK(all.window_of(late) == 4);
    CHECK(all.place.net.counts(sim::role::server).receives_posted - posted <= 9);

    for (const std::uint32_t doubled : {8, 16, 32, 64, 128}) { CHECK(all.fill_window(late) == doubled); }
    const std::uint64_t at_peak = all.server.core().statistics().memory.receives;
    all.place.loop->advance(3s);
    for (int count = 0; count < 200; ++count) {
        late.call(ping::null);
        all.place.loop->advance(100ms);
    }
    CHECK(all.window_of(late) == 4);
    CHECK(all.server.core().statistics().memory.receives <= at_peak - 256 * 1024);

    all.clients.pop_front();
    all.place.settle();
    late.call(ping::null);
    CHECK(all.window_of(late) == 128);
}

TEST_CASE("a client may use the grant that it has although the server has lowered it", "[credits][rfc8166-3.3.1]") {
    many_clients all;
    all.crowd();
    all.add("192.0.2.2");
    all.place.loop->advance(5s);
    test_client& early = all.clients.front();
    for (int count = 0; count < 128; ++count) { early.start(ping::null, {}, {.program = manual_program}); }
    all.place.settle();
    CHECK(all.server.requests.size() == 128);
}

TEST_CASE("replies to callbacks take no Receive of a grant that has been lowered", "[credits][rfc8167-4.3]") {
    many_clients all;
    test_client& early = all.add("192.0.2.3");
    early.start(ping::null, {}, {.program = manual_program});
    const peer back = all.server.next_request().peer();
    early.core->serve(ping::program, ping::version, [](request call) { call.reply(); });
    all.crowd();
    all.add("192.0.2.2");
    all.place.loop->advance(5s);
    int answered = 0;
    for (int count = 0; count < 100; ++count) {
        back.call(ping::program, ping::version, raw_procedure{0}, xdr::buffer{}, {},
                  [&](std::error_code error, const reply<xdr::message>&) { answered += error ? 0 : 1; });
    }
    REQUIRE(all.place.run_until([&] { return answered == 100; }));
    for (int count = 0; count < 128; ++count) { early.start(ping::null, {}, {.program = manual_program}); }
    all.place.settle();
    CHECK(all.server.requests.size() == 128);
}

TEST_CASE("grants do not grow beyond the memory for Receives", "[credits]") {
    many_clients all{{.max_held_bytes = 1 << 20}};
    all.crowd();
    test_client& late = all.add("192.0.2.2");
    for (int round = 0; round < 8; ++round) { all.fill_window(late); }
    CHECK(all.window_of(late) == 8);
}

TEST_CASE("with a shared receive queue a connection posts no Receives", "[credits]") {
    many_clients all{{.shared_receives = 512}};
    const ping::blob sent{1, on_heap(3000), 2};
    CHECK(all.add("192.0.2.1").call(ping::echo, sent)->data == sent.data);
    CHECK(all.fill_window(all.clients.back()) == 128);
    CHECK(all.place.net.counts(sim::role::server).receives_posted == 0);
}

TEST_CASE("one client is not granted enough to empty the shared receive queue", "[credits][rfc8166-3.3.1]") {
    many_clients all{{.shared_receives = 64}};
    CHECK(all.fill_window(all.add("192.0.2.1")) == 32);
}

TEST_CASE("at the limit the host with most connections gives its idlest to one with none", "[limits]") {
    const auto admit = [](const connection_info& client) { return client.remote.host != "192.0.2.66"; };
    many_clients all{{.max_connections = 4, .admit = admit}};
    for (int count = 0; count < 3; ++count) { all.add("192.0.2.1"); }
    all.add("192.0.2.2");
    all.place.loop->advance(5s);
    all.clients[0].call(ping::null);
    all.clients[2].call(ping::null);
    all.place.loop->advance(5s);

    for (const char* refused : {"192.0.2.1", "192.0.2.2", "192.0.2.66"}) {
        test_client& client = all.connect(refused);
        CHECK(client.wait(client.start(ping::null, {}, {.timeout = 1s})));
        client.core->close();
        CHECK(all.connections_of("192.0.2.1") == 3);
    }
    all.add("192.0.2.3");
    all.place.settle();
    CHECK(all.clients[1].core->connection() == nullptr);
    CHECK(all.connections_of("192.0.2.1") == 2);

    all.add("192.0.2.4");
    test_client& one_too_many = all.connect("192.0.2.5");
    CHECK(one_too_many.wait(one_too_many.start(ping::null, {}, {.timeout = 1s})) == errc::connection_rejected);
}

TEST_CASE("at the limit a guest gives way to any other client", "[limits]") {
    const auto is_guest = [](const connection_info& client) { return client.remote.host.starts_with("198."); };
    many_clients all{{.max_connections = 3, .is_guest = is_guest}};
    for (const char* host : {"192.0.2.1", "198.51.100.1", "198.51.100.2", "192.0.2.1"}) { all.add(host); }
    test_client& guest = all.connect("198.51.100.3");
    CHECK(guest.wait(guest.start(ping::null, {}, {.timeout = 1s})));
    CHECK(all.connections_of("192.0.2.1") == 2);
    CHECK(all.connections_of("198.51.100.2") == 1);
}

TEST_CASE("the statistics show connections and latencies by host and procedure", "[statistics]") {
    many_clients all{{.measure_latency = true}};
    for (int host = 1; host <= 30; ++host) { all.add("192.0.2." + std::to_string(host)); }
    test_client& second = all.add("192.0.2.17");
    second.call(ping::delay, 30);
    CHECK(second.wait(second.start(procedure<>{4242})) == errc::procedure_unavailable);

    const snapshot seen = all.server.core().statistics();
    CHECK(seen.open_connections == 31);
    REQUIRE(seen.hosts.size() == 20);
    CHECK(seen.hosts.front().host == "192.0.2.17");
    CHECK(seen.hosts.front().connections == 2);
    REQUIRE(seen.latencies.size() == 2);
    CHECK(seen.latencies[0].buckets[0] == 31);
    CHECK(seen.latencies[1].total_ns == 30'000'000);

    const std::string text = to_prometheus(seen);
    const std::string labels = R"(program=")" + std::to_string(ping::program) + R"(",version="1",procedure=")" +
                               std::to_string(ping::delay.number) + '"';
    for (const std::string& line : {"rpcrdma_call_duration_seconds_bucket{" + labels + R"(,le="0.025"} 0)",
                                    "rpcrdma_call_duration_seconds_bucket{" + labels + R"(,le="0.05"} 1)",
                                    "rpcrdma_call_duration_seconds_bucket{" + labels + R"(,le="+Inf"} 1)",
                                    std::string{R"(rpcrdma_host_connections{host="192.0.2.17"} 2)"},
                                    std::string{"rpcrdma_open_connections 31"}}) {
        CHECK(text.find(line + '\n') != std::string::npos);
    }
}

}  // namespace
}  // namespace rpcrdma::test
