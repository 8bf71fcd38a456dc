#include "tests/transport/net/mock_socket.hpp"
#include "tests/transport/rdma/mock_peer.hpp"
#include "transport/tcp/record_reader.hpp"

#include <random>

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

const address loopback{transport::tcp, "127.0.0.1", 0};

blob fragment(std::span<const std::byte> bytes, bool last) {
    return to_bytes({static_cast<std::uint32_t>(bytes.size()) | (last ? 0x80000000 : 0)}) +
           blob{bytes.begin(), bytes.end()};
}

blob record(const words& message) { return fragment(to_bytes(message), true); }

/// Reads `stream` in pieces of at most `cut()` bytes, and keeps every record.
std::vector<xdr::bytes> records_of(std::span<const std::byte> stream, const std::function<std::size_t()>& cut) {
    detail::tcp::record_reader reader{xdr::pool{}, xdr::pool{}, 200'000};
    std::vector<xdr::bytes> records;
    while (!stream.empty()) {
        const std::size_t most = std::min(cut(), stream.size());
        std::size_t taken = 0;
        for (const iovec& place : reader.prepare()) {
            const std::size_t size = std::min(place.iov_len, most - taken);
            std::copy_n(stream.data() + taken, size, static_cast<std::byte*>(place.iov_base));
            taken += size;
        }
        REQUIRE(taken > 0);
        reader.commit(taken);
        stream = stream.subspan(taken);
        for (auto whole = reader.next().value(); whole || reader.room_wanted() > 0; whole = reader.next().value()) {
            if (whole) {
                records.push_back(std::move(*whole));
            } else {
                reader.make_room();
            }
        }
    }
    return records;
}

TEST_CASE("records in any fragments are found in a stream that is cut anywhere", "[property][rfc5531-11]") {
    for (std::uint32_t seed = 0; seed < 150; ++seed) {
        CAPTURE(seed);
        std::mt19937 random{seed};
        const auto up_to = [&](std::size_t most) {
            return random() % (std::min<std::size_t>(most, std::array{5U, 300U, 200'000U}[random() % 3]) + 1);
        };
        std::vector<blob> sent;
        blob stream;
        while (sent.size() < 10) {
            std::span<const std::byte> rest = sent.emplace_back(pattern(up_to(200'000), seed));
            for (bool last = false; !last;) {
                last = random() % 2 == 0;
                const std::size_t size = last ? rest.size() : up_to(rest.size());
                const blob next = fragment(rest.first(size), last);
                stream.insert(stream.end(), next.begin(), next.end());
                rest = rest.subspan(size);
            }
        }
        const auto found = records_of(stream, [&] { return 1 + up_to(SIZE_MAX); });
        REQUIRE(std::ranges::equal(found, sent,
                                   [](const xdr::bytes& left, const blob& right) { return same(left.span(), right); }));
    }
}

struct tcp_server {
    explicit tcp_server(const server_options& options = {}) : server{*place, options} {}

    std::unique_ptr<world> place = make_real_world(loopback);
    test_server server;
    mock_socket peer = mock_socket::connect(*place, server.bound);
};

TEST_CASE("a reply is one record and what is no call is passed over", "[rfc5531-11]") {
    tcp_server ours;
    const blob call = to_bytes(rpc_call(7, 2) + words{0, 5});
    ours.peer.write(record({}) + record({1}) + record(rpc_reply(7)) + fragment(std::span{call}.first(9), false) +
                    fragment({}, false) + fragment(std::span{call}.subspan(9), true));
    CHECK(to_words(ours.peer.read(40)) == words{0x80000024} + rpc_reply(7) + words{5, 0x00010203, 0x04000000});
    CHECK(ours.server.counts().bad_messages == 3);
}

TEST_CASE("a record above the limit closes its connection before it is read", "[rfc5531-11][limits]") {
    tcp_server ours{{.connection = {.max_message_bytes = 2000}}};
    ours.peer.write(record(rpc_call(1, 0) + words(490)));
    CHECK(ours.peer.read(28) == record(rpc_reply(1)));
    ours.peer.write(
        GENERATE(to_bytes({0x80000000 + 2001}), to_bytes({0x7fffffff}), fragment(blob(1500), false) + to_bytes({501})));
    CHECK(ours.peer.read(1).empty());
    test_client{*ours.place, ours.server.bound}.call(ping::null);
}

TEST_CASE("a server takes no more calls at once than its credits and answers a client that has ended its output",
          "[credits]") {
    tcp_server ours{{.connection = {.credits = 3}}};
    for (std::uint32_t xid = 0; xid < 10; ++xid) { ours.peer.write(record(rpc_call(xid, 0, manual_program))); }
    ours.peer.socket.end_output();
    for (std::uint32_t xid = 0; xid < 10; ++xid) {
        REQUIRE(ours.place->run_until([&] { return ours.server.requests.size() >= std::min(3U, 10 - xid); }));
        ours.place->settle();
        CHECK(ours.server.requests.size() <= 3);
        ours.server.next_request().reply();
        CHECK(ours.peer.read(28) == record(rpc_reply(xid)));
    }
    CHECK(ours.peer.read(1).empty());
}

TEST_CASE("a client that reads no replies holds only its credits' worth of them", "[credits]") {
    tcp_server ours{{.connection = {.credits = 4}}};
    for (std::uint32_t xid = 0; xid < 100; ++xid) { ours.peer.write(record(rpc_call(xid, 2) + words{0, 2 << 20})); }
    test_client{*ours.place, ours.server.bound}.call(ping::null);
    CHECK(ours.server.pings_run < 50);  // The sockets' own buffers hold a few.
}

TEST_CASE("a client that stops inside a record loses its connection", "[limits]") {
    tcp_server ours{{.connection = {.stall_timeout = 50ms}}};
    ours.peer.write(to_bytes({0x80000100, 1}));
    CHECK(ours.peer.read(1).empty());
}

TEST_CASE("a callback to a client that has gone fails at once", "[backchannel]") {
    tcp_server ours;
    std::optional<test_client> client{std::in_place, *ours.place, ours.server.bound};
    client->start(ping::null, {}, {.program = manual_program});
    const request unanswered = ours.server.next_request();
    client.reset();
    std::optional<std::error_code> outcome;
    unanswered.peer().call(ping::program, ping::version, ping::null, {}, {.timeout = 1h},
                           [&](std::error_code error, reply<xdr::none> /*nothing*/) { outcome = error; });
    REQUIRE(ours.place->run_until([&] { return outcome.has_value(); }));
    CHECK(*outcome);
}

struct tcp_client {
    explicit tcp_client(const client_options& options = {})
        : client{*place, listening.local().as(transport::tcp), options} {}

    std::unique_ptr<world> place = make_real_world(loopback);
    detail::tcp_socket listening = detail::tcp_socket::listen(*detail::socket_address::numeric("127.0.0.1", 0)).value();
    test_client client;
};

TEST_CASE("a client drops what answers no call and refuses a reply above its limit", "[rfc5531-11]") {
    tcp_client ours{{.connection = {.max_message_bytes = 2000}}};
    const auto first = ours.client.start(ping::null, {}, {.xid = 1});
    const auto second = ours.client.start(ping::null, {}, {.xid = 2});
    const mock_socket peer = mock_socket::accept(*ours.place, ours.listening);
    CHECK(peer.read(88) == record(rpc_call(1, 0)) + record(rpc_call(2, 0)));
    peer.write(record(rpc_reply(9)) + record({1, 2}) + record(rpc_reply(2)) + to_bytes({0x80000000 + 2001}));
    CHECK_FALSE(ours.client.wait(second));
    CHECK(ours.client.wait(first) == errc::connection_lost);
    CHECK(ours.client.core->last_failure() == errc::record_too_large);
}

TEST_CASE("a call that ends while its memory is still being sent closes the connection", "[memory]") {
    tcp_client ours{{.connection = {.max_message_bytes = 128 << 20}}};
    const xdr::bytes data = xdr::pool{}.take(100 << 20);
    const bool early_reply = GENERATE(false, true);
    const auto call = ours.client.start(ping::write, {false, data}, {.timeout = early_reply ? 60s : 300ms, .xid = 1});
    const mock_socket peer = mock_socket::accept(*ours.place, ours.listening);
    CHECK(peer.read(4).size() == 4);
    if (early_reply) { peer.write(record(rpc_reply(1) + words{0, 0})); }
    CHECK(ours.client.wait(call) == (early_reply ? std::error_code{} : errc::timed_out));
    CHECK(ours.client.core->last_failure() == errc::chunks_abandoned);
    CHECK(data.unique());
}

}  // namespace
}  // namespace rpcrdma::test
