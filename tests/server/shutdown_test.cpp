#include "tests/transport/net/mock_socket.hpp"
#include "tests/transport/provider/iwarp/mock_frames.hpp"
#include "tests/transport/rdma/mock_peer.hpp"

#include <sys/socket.h>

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
    CHECK(place.net.counts().open_queue_pairs == 0);
}

/// A client on a socket whose window is far smaller than the replies that it is owed, which the server's socket holds.
struct slow_reader {
    static constexpr std::uint32_t calls = 4;
    static constexpr std::size_t result_bytes = 900;

    slow_reader() {
        const detail::socket_address to = *detail::socket_address::numeric(server.bound.host, server.bound.port);
        // The window is agreed at the start, so the socket connects afresh once its buffer is small.
        const sockaddr nowhere{.sa_family = AF_UNSPEC, .sa_data = {}};
        const int least = 1;
        REQUIRE(::connect(peer.socket.descriptor(), &nowhere, sizeof nowhere) == 0);
        REQUIRE(::setsockopt(peer.socket.descriptor(), SOL_SOCKET, SO_RCVBUF, &least, sizeof least) == 0);
        static_cast<void>(::connect(peer.socket.descriptor(), to.data(), to.size()));
        REQUIRE(place->run_until([&] { return peer.socket.remote().size() > 0; }));
        if (kind == transport::iwarp) {
            peer.write(from_hex("4d504120 49442052 65712046 72616d65 00010000"));
            REQUIRE(peer.read(28).size() == 28);
        }
        for (std::uint32_t count = 0; count < calls; ++count) {
            call();
            server.next_request().reply(on_heap(result_bytes));
        }
        server.core().shut_down(1h, [this](std::error_code error) { outcome = error; });
    }

    void call() {
        const words message = rpc_call(++xid, 1, manual_program);
        peer.write(kind == transport::tcp
                       ? to_bytes(words{0x80000028} + message)
                       : send_frame(xid, to_bytes(wire_header{.xid = xid}.encoded() + message), false));
    }
    /// Far longer than a server takes to close a connection that it thinks is done.
    void dawdle() const {
        const auto end = place->event_loop()->now() + 100ms;
        REQUIRE(place->run_until([&] { return place->event_loop()->now() > end; }));
    }
    std::error_code wait() {
        REQUIRE(place->run_until([&] { return outcome.has_value(); }));
        return *outcome;
    }

    transport kind = GENERATE(transport::iwarp, transport::tcp);

    std::optional<std::error_code> outcome;
    std::unique_ptr<world> place = make_real_world({kind, "127.0.0.1", 0});
    test_server server{*place};
    mock_socket peer = mock_socket::connect(*place, server.bound);
    std::uint32_t xid = 0;
};

TEST_CASE_METHOD(slow_reader, "a shutdown waits for replies that are still in its socket", "[teardown]") {
    dawdle();
    CHECK_FALSE(outcome);
    call();  // A closed socket would answer this with a reset.
    dawdle();
    CHECK(peer.read(1 << 20).size() > calls * result_bytes);
    if (GENERATE(false, true)) { peer.socket = {}; }
    CHECK_FALSE(wait());
}

TEST_CASE_METHOD(slow_reader, "a client that resets before it has its replies makes them cut", "[teardown]") {
    dawdle();
    peer.socket = {};
    CHECK(wait() == errc::replies_cut);
}

TEST_CASE("a shutdown waits until an unsignaled Send has arrived", "[teardown]") {
    sim_world place;
    test_server server{place};
    test_client client{place, server.bound};
    const auto call = client.start(ping::null, {}, by_hand);
    request held = server.next_request();
    place.net.freeze();
    held.reply();
    place.settle();

    std::optional<std::error_code> outcome;
    server.core().shut_down(10s, [&](std::error_code error) { outcome = error; });
    place.loop->advance(5s);
    CHECK_FALSE(outcome);
    const bool arrives = GENERATE(false, true);
    place.loop->advance(arrives ? 0s : 5s);
    place.net.thaw();
    REQUIRE(place.run_until([&] { return outcome.has_value(); }));
    CHECK(*outcome == (arrives ? std::error_code{} : errc::replies_cut));
    CHECK(client.wait(call) == (arrives ? std::error_code{} : errc::connection_lost));
}

TEST_CASE("a connection that is lost during a shutdown cuts replies only if it was owed some", "[teardown]") {
    const auto place = any_world();
    test_server server{*place};
    std::optional<test_client> leaving{std::in_place, *place, server.bound};
    test_client staying{*place, server.bound};
    leaving->call(ping::null);
    const auto kept = staying.start(ping::null, {}, by_hand);
    request held = server.next_request();
    const bool is_owed = GENERATE(false, true);
    if (is_owed) { leaving->start(ping::null, {}, by_hand); }
    request owed = is_owed ? server.next_request() : request{};

    std::optional<std::error_code> outcome;
    server.core().shut_down(1h, [&](std::error_code error) { outcome = error; });
    place->settle();
    leaving.reset();
    owed = {};
    held.reply();
    CHECK_FALSE(staying.wait(kept));
    REQUIRE(place->run_until([&] { return outcome.has_value(); }));
    CHECK(*outcome == (is_owed ? errc::replies_cut : std::error_code{}));
}

TEST_CASE("a call that is dropped during a shutdown does not cut the reply to another", "[teardown]") {
    const auto place = any_world();
    test_server server{*place};
    test_client client{*place, server.bound};
    client.call(ping::null);
    const auto dropped = client.start(ping::null, {}, by_hand);
    const auto answered = client.start(ping::null, {}, by_hand);
    request first = server.next_request();
    request second = server.next_request();

    std::optional<std::error_code> outcome;
    server.core().shut_down(1h, [&](std::error_code error) { outcome = error; });
    place->settle();
    first.drop();
    place->settle();
    second.reply();
    CHECK_FALSE(client.wait(answered));
    CHECK(client.wait(dropped) == errc::connection_lost);
    REQUIRE(place->run_until([&] { return outcome.has_value(); }));
    CHECK_FALSE(*outcome);
}

}  // namespace
}  // namespace rpcrdma::test
