/// Many connections, many calls and many deaths, between processes on loopback.

#include "tests/support/child.hpp"
#include "tests/support/endpoints.hpp"
#include "tools/common/process.hpp"

#include <cstdlib>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

struct server_process : child {
    explicit server_process(const std::string& url = "iwarp://127.0.0.1:0", const std::string& first = "")
        : child{{"sh", "-c", first + R"(exec "$0" serve "$1" 2>/dev/null)", RPCPING, url}},
          bound{parse_address(read_line().substr(std::string_view{"listening on "}.size())).value()} {}

    address bound;
};

/// Each has had a call with chunks.
void add_clients(std::deque<test_client>& clients, world& place, const address& server, std::size_t count) {
    const ping::blob sent{1, on_heap(9000), 2};
    while (clients.size() < count) { clients.emplace_back(place, server).call(ping::echo, sent); }
}

TEST_CASE("a thousand idle connections cost little each and memory goes back after their burst", "[scale]") {
    constexpr std::size_t most_for_each = 32 * 1024;
    tools::raise_limits();
    const auto place = make_real_world({});
    const server_process server{GENERATE("iwarp://127.0.0.1:0", "tcp://127.0.0.1:0")};
    std::deque<test_client> clients;
    add_clients(clients, *place, server.bound, 50);
    const std::size_t base = server.resident_bytes();
    add_clients(clients, *place, server.bound, 1050);
    const std::size_t idle = server.resident_bytes();
    CHECK((idle - base) / 1000 <= most_for_each);

    // The server holds each of these calls for a while, so all are there at once.
    std::vector<call_handle<std::uint32_t>> burst(std::size_t{200} * 128);
    for (std::size_t index = 0; index < burst.size(); ++index) {
        burst[index] = clients[50 + index / 128].start(ping::delay, 50);
    }
    for (const auto& each : burst) { REQUIRE_FALSE(clients.front().wait(each)); }
    CHECK(server.resident_bytes() > idle + 200 * most_for_each);
    CHECK(place->run_until([&] { return server.resident_bytes() <= idle + 200 * most_for_each / 2; }));

    for (test_client& each : clients) { each.call(ping::null); }
    CHECK(std::ranges::all_of(clients, [](const test_client& each) { return each.counts().connections == 1; }));
}

TEST_CASE("a million calls get their own bytes while the server is killed twenty times", "[scale]") {
    constexpr std::uint32_t calls = 1'000'000;
    const auto place = make_real_world({});
    std::optional<server_process> server{std::in_place};
    const address where = server->bound;
    test_client client{*place, where, {.connections = 2, .max_sends = 32}};
    const rpcping::pattern data{20'000};

    std::uint32_t started = 0;
    std::uint32_t ended = 0;
    std::uint32_t right = 0;
    const std::function<void()> start = [&] {
        if (started == calls) { return; }
        const std::uint32_t serial = started++;
        const xdr::bytes sent = data.at(serial, serial % 16 == 0 ? serial % 20'000 : serial % 200);
        detail::start_call(client.core->calls(), ping::echo, {serial, sent, ~serial}, {.resend = true},
                           [&, serial, sent](std::error_code error, reply<ping::blob> got) {
                               ++ended;
                               right += !error && got->before == serial && got->data == sent ? 1 : 0;
                               start();
                           });
    };
    for (int lane = 0; lane < 64; ++lane) { start(); }
    for (std::uint32_t restart = 1; restart <= 20; ++restart) {
        REQUIRE(place->run_until([&] { return ended >= restart * (calls / 21); }));
        server.emplace(to_string(where));
    }
    REQUIRE(place->run_until([&] { return ended == calls; }));
    CHECK(right == calls);
    CHECK(client.counts().connections > 20);
}

/// The client of the next test, in a process of its own.
TEST_CASE("victim", "[.]") {
    const auto place = make_real_world({});
    test_client client{*place, parse_address(std::getenv("RPCRDMA_TEST_SERVER")).value()};
    const ping::blob sent{1, xdr::bytes::allocate(1 << 20), 2};
    std::vector<call_handle<ping::blob>> calls;
    while (calls.size() < 12) { calls.push_back(client.start(ping::echo, sent)); }
    REQUIRE_FALSE(client.wait(calls[1]));
    std::puts("half way");
    std::fflush(stdout);
    ::pause();
}

TEST_CASE("clients that are killed half way through their transfers leave nothing behind", "[scale]") {
    const auto place = make_real_world({});
    const server_process server;
    test_client{*place, server.bound}.call(ping::null);
    ::setenv("RPCRDMA_TEST_SERVER", to_string(server.bound).c_str(), 1);
    const std::size_t descriptors = server.descriptors();
    const auto kill_some = [&](int count) {
        while (count-- > 0) {
            const child victim{{std::filesystem::read_symlink("/proc/self/exe"), "victim"}};
            std::string line = victim.read_line();
            // Catch2 first says what it runs and, from version 3, its seed.
            while (line.starts_with("Filters") || line.starts_with("Randomness")) { line = victim.read_line(); }
            REQUIRE(line == "half way");
        }
        REQUIRE(place->run_until([&] { return server.descriptors() <= descriptors; }));
        return server.resident_bytes();
    };
    const std::size_t after_10 = kill_some(10);
    // One client's calls may overlap the next one's. A leak of one call each would be 90 MiB.
    CHECK(kill_some(90) <= after_10 + (16 << 20));
}

TEST_CASE("a server that runs out of descriptors serves again once some are free", "[scale]") {
    const auto place = make_real_world({});
    const server_process server{"iwarp://127.0.0.1:0", "ulimit -n 40; "};
    std::deque<test_client> clients;
    add_clients(clients, *place, server.bound, 1);
    const std::size_t descriptors = server.descriptors();
    while (clients.size() < 60) { clients.emplace_back(*place, server.bound).start(ping::null); }
    REQUIRE(place->run_until([&] { return server.descriptors() >= 40; }));
    clients.front().call(ping::null);

    while (clients.size() > 1) { clients.pop_back(); }
    test_client{*place, server.bound}.call(ping::null);
    CHECK(place->run_until([&] { return server.descriptors() == descriptors; }));
}

}  // namespace
}  // namespace rpcrdma::test
