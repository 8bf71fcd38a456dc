/// Each side finds a peer that has died, and keeps one that is only idle.

#include "tests/server/raw_calls.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

TEST_CASE("on a device both sides keep an idle peer and find a dead one within two minutes", "[liveness]") {
    sim::device_profile device{.host = "192.0.2.1"};
    const bool is_iwarp = GENERATE(false, true);
    device.capabilities.completes_at_peer = !is_iwarp;
    sim_world place{device};
    test_server server{place};
    test_client client{place, server.bound};
    client.call(ping::null);
    place.loop->advance(10min + GENERATE(0s, 1s, 16s, 29s));
    CHECK(client.counts().connections == 1);
    CHECK(server.core().statistics().open_connections == 1);

    place.net.pause("192.0.2.1");
    place.loop->advance(59s);
    CHECK(server.core().statistics().open_connections == 1);
    place.loop->advance(32s);
    CHECK(server.core().statistics().open_connections == 0);
    CHECK(client.core->connection() == nullptr);
}

TEST_CASE("a keep-alive notices a server that stops while the window is full", "[liveness]") {
    sim_world place;
    test_server server{place, {.connection = {.credits = 2}}};
    test_client client{place, server.bound, {.keep_alive = 500ms}};
    client.call(ping::null);
    const auto first = client.start(ping::null, {}, {.program = manual_program});
    client.start(ping::null, {}, {.program = manual_program});
    place.loop->advance(1600ms);
    CHECK(first->error == errc::connection_lost);
    CHECK(client.core->last_failure() == errc::peer_silent);
}

TEST_CASE("a slow first call is not taken for a dead server", "[liveness]") {
    sim::device_profile device;
    device.capabilities.completes_at_peer = false;
    sim_world place{device};
    test_server server{place};
    test_client client{place, server.bound, {.keep_alive = GENERATE(0ms, 500ms)}};
    const auto slow = client.start(ping::null, {}, {.timeout = 1h, .program = manual_program});
    request held = server.next_request();
    place.loop->advance(10min);
    held.reply();
    CHECK_FALSE(client.wait(slow));
}

TEST_CASE("a server on sockets closes a dead host's connection and keeps an idle one", "[liveness]") {
    std::vector<std::string> lines;
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    const auto log = [&](log_level level, std::string_view line) {
        if (level == log_level::warning) { lines.emplace_back(line); }
    };
    test_server server{*place, {.connection = {.log = log, .stall_timeout = 1s}}};
    std::deque<mock_socket> peers;
    for (const address& bound : {server.bound, server.core().listen({transport::iwarp, "127.0.0.1", 0})->front()}) {
        peers.push_back(connect_and_call(*place, bound));
        peers.emplace_back(connect_and_call(*place, bound, "127.0.0.2")).play_dead();
    }
    REQUIRE(place->run_until([&] { return lines.size() == 2; }));
    for (const std::string& each : lines) {
        CHECK(each.find("127.0.0.2") != std::string::npos);
        CHECK(each.ends_with(make_error_code(errc::peer_dead).message()));
    }
    CHECK(server.core().statistics().open_connections == 2);
}

TEST_CASE("a client on TCP notices that its server's host has died", "[liveness]") {
    const auto place = make_real_world({});
    const auto listening = detail::tcp_socket::listen(*detail::socket_address::numeric("127.0.0.1", 0)).value();
    test_client client{*place, listening.local().as(transport::tcp), {.connection = {.stall_timeout = 1s}}};
    const auto call = client.start(ping::null, {}, {.timeout = 1h});
    const mock_socket server = mock_socket::accept(*place, listening);
    CHECK(server.read(44).size() == 44);
    server.play_dead();
    CHECK(client.wait(call) == errc::connection_lost);
    CHECK(client.core->last_failure() == errc::peer_dead);
}

TEST_CASE("a client that stops inside an iWARP message loses its connection", "[liveness]") {
    const auto place = make_real_world({transport::iwarp, "127.0.0.1", 0});
    test_server server{*place, {.connection = {.stall_timeout = 50ms}}};
    std::deque<mock_socket> peers;
    const blob whole = send_frame(2, blob(100));
    for (const blob& start : {blob{whole.begin(), whole.begin() + 3}, blob{whole.begin(), whole.end() - 20},
                              fpdu(op_send & ~last_bit, {0, 0, 2, 0}, blob(100))}) {
        peers.emplace_back(connect_and_call(*place, server.bound)).write(start);
    }
    for (const mock_socket& each : peers) { CHECK(each.read(1).empty()); }
}

TEST_CASE("a TCP client that exits during its call is noticed and one that only ends its output is answered",
          "[liveness]") {
    const auto place = make_real_world({transport::tcp, "127.0.0.1", 0});
    test_server server{*place};
    const mock_socket staying = mock_socket::connect(*place, server.bound);
    staying.write(as_record(rpc_call(7, 0, manual_program)));
    staying.socket.end_output();
    request awaited = server.next_request();

    mock_socket::connect(*place, server.bound).write(as_record(rpc_call(8, 0, manual_program)));
    const request orphan = server.next_request();
    bool has_closed = false;
    orphan.peer().on_close([&] { has_closed = true; });
    REQUIRE(place->run_until([&] { return has_closed; }));
    CHECK(orphan.is_abandoned());

    CHECK_FALSE(awaited.is_abandoned());
    awaited.reply();
    CHECK(staying.read(29) == as_record(rpc_reply(7)));
}

}  // namespace
}  // namespace rpcrdma::test
