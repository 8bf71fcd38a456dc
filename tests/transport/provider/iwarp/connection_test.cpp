/// Our client and server on real sockets, against a peer that writes MPA by hand.

#include "tests/transport/net/mock_socket.hpp"
#include "tests/transport/provider/iwarp/mock_frames.hpp"
#include "tests/transport/rdma/mock_peer.hpp"
#include "transport/provider/iwarp/fault.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;
using detail::tcp_socket;
using detail::iwarp::fault;

const blob request_key = from_hex("4d504120 49442052 65712046 72616d65");
const blob reply_key = from_hex("4d504120 49442052 65702046 72616d65");
const address loopback{transport::iwarp, "127.0.0.1", 0};

struct mpa_socket : mock_socket {
    [[nodiscard]] blob read_frame() const {
        const blob length = read(2);
        return length + read((2 + (to_words(length).at(0) >> 16U) + 3) / 4 * 4 + 2);
    }
    /// Passes over empty Writes.
    [[nodiscard]] words read_send() const {
        words frame;
        do { frame = to_words(read_frame()); } while (frame[0] == (0xe0000 | op_write));
        REQUIRE((frame[0] & 0xffffU) == op_send);
        return part(frame, 5, frame.size() - 6);
    }
};

struct our_server {
    explicit our_server(const server_options& options = {}) : server{*place, options} {}

    [[nodiscard]] mpa_socket connect() const { return {mock_socket::connect(*place, server.bound)}; }
    [[nodiscard]] mpa_socket greet() const {
        mpa_socket peer = connect();
        peer.write(request_key + from_hex("10020004 00800000"));
        REQUIRE(peer.read(32).size() == 32);
        return peer;
    }

    std::unique_ptr<world> place = make_real_world(loopback);
    test_server server;
};

struct our_client {
    explicit our_client(const client_options& options = {})
        : client{*place, listening.local().as(transport::iwarp), options} {}

    /// Takes the connection and its Request.
    mpa_socket accept() {
        mpa_socket peer{mock_socket::accept(*place, listening)};
        request = peer.read(32);
        return peer;
    }
    mpa_socket greet() {
        mpa_socket peer = accept();
        peer.write(reply_key + from_hex("10020004 00800080"));
        return peer;
    }

    std::unique_ptr<world> place = make_real_world(loopback);
    tcp_socket listening = tcp_socket::listen(*detail::socket_address::numeric("127.0.0.1", 0)).value();
    test_client client;
    blob request;
};

blob null_call(std::uint32_t sequence, bool crc = false) {
    return send_frame(sequence, to_bytes(wire_header{}.encoded() + rpc_call(1, 0)), crc);
}
blob null_reply(std::uint32_t sequence, bool crc = false) {
    return send_frame(sequence, to_bytes(wire_header{}.encoded() + rpc_reply(1)), crc);
}

TEST_CASE("the Reply follows the Request's revision and mode and depths", "[rfc5044-7.1][rfc6581-9]") {
    const auto [request, reply] = GENERATE(table<const char*, const char*>({
        {"1002000c 00800000 f6ab0e18 01010303", "1002000c 00800080"},  // Linux's client on siw.
        {"00010000", "00010008"},
        {"0f020000", "00020008"},
        {"50020004 00040020", "5002000c 00800004"},
        {"10020004 01000001", "1002000c 00800080"},
        {"10020004 3fff3fff", "1002000c 3fff3fff"},
        {"10020004 4001c001", "1002000c 00800001"},
        {"10020004 c001c001", "1002000c 80808001"},
        {"10020004 c0014000", "1002000c 80804001"},
        {"10020004 c0010001", "1002000c c0800001"},
    }));
    our_server ours;
    const mpa_socket peer = ours.connect();
    const bool crc = request[0] == '5';
    for (const std::byte each : request_key + from_hex(request)) { peer.write({&each, 1}); }
    const bool sends_4_kib = std::string_view{request}.ends_with("0303");
    const blob expected =
        reply_key + from_hex(reply) + from_hex(sends_4_kib ? "f6ab0e18 01010403" : "f6ab0e18 01010404");
    CHECK(to_hex(peer.read(expected.size())) == to_hex(expected));
    peer.write(null_call(1, crc));
    CHECK(peer.read_frame() == null_reply(1, crc));
}

TEST_CASE("a server that wants CRCs gets them from a client that did not ask", "[rfc5044-4.4]") {
    our_server ours{{.connection = {.crc = true}}};
    const mpa_socket peer = ours.connect();
    peer.write(request_key + from_hex("00010000") + null_call(1, true) + null_call(2, false));
    CHECK(peer.read(28)[16] == std::byte{0x40});
    CHECK(frames_of(peer.read(1000)).back() == fpdu(op_terminate, {0, 2, 1, 0}, to_bytes({0x20020000}), true));
}

TEST_CASE("a Request that is not one is closed without a word", "[rfc5044-7.1.1]") {
    our_server ours{{.connection = {.connect_timeout = 100ms}}};
    const mpa_socket peer = ours.connect();
    peer.write(GENERATE(reply_key + from_hex("00010000"), request_key + from_hex("00030000"),
                        request_key + from_hex("00000000"), request_key + from_hex("00010201"),
                        request_key + from_hex("10020003 000000"), from_hex("80000028"),
                        request_key + from_hex("0001")));
    CHECK(peer.read(1).empty());
}

TEST_CASE("a client that wants markers or is one too many is rejected", "[rfc5044-7.1.2]") {
    our_server ours{{.max_connections = 1}};
    const mpa_socket marked = ours.connect();
    marked.write(request_key + from_hex("80010000"));
    CHECK(marked.read(100) == reply_key + from_hex("20010000"));

    const mpa_socket first = ours.greet();
    test_client second{*ours.place, ours.server.bound};
    CHECK(second.wait(second.start(ping::null)) == errc::connection_rejected);
}

TEST_CASE("a rejection has the revision of its Request", "[rfc5044-7.1.2][rfc6581-10]") {
    our_server ours{{.max_connections = 1}};
    const mpa_socket first = ours.greet();
    const auto [request, rejection] = GENERATE(table<const char*, const char*>(
        {{"00010000", "20010000"}, {"00020000", "20020000"}, {"10020004 00800000", "30020004 00000000"}}));
    const mpa_socket second = ours.connect();
    second.write(request_key);
    if (GENERATE(false, true)) { ours.place->settle(); }
    second.write(from_hex(request));
    CHECK(second.read(100) == reply_key + from_hex(rejection));
}

TEST_CASE("a bad frame costs its connection alone", "[rfc5040-6.2.1]") {
    our_server ours;
    const mpa_socket good = ours.greet();
    const mpa_socket bad = ours.greet();

    SECTION("and its Terminate arrives although more input follows") {
        bad.write(tagged_frame(op_write, 0xbad, 0, pattern(4)) + null_call(1) + blob(200'000));
        CHECK(to_words(bad.read_frame()).at(5) == 0x1100c000);
    }
    SECTION("and a Terminate gets none in return") {
        bad.write(fpdu(op_terminate, {0, 2, 1, 0}, to_bytes({0x21020300})) + null_call(1));
    }
    SECTION("and half a frame is not delivered") {
        bad.write(std::span<const std::byte>{null_call(1)}.first(88));
        bad.socket.end_output();
    }
    CHECK(bad.read(1).empty());
    CHECK(ours.server.pings_run == 0);
    good.write(null_call(1));
    CHECK(good.read_frame() == null_reply(1));
}

TEST_CASE("a server keeps reading while its client does not", "[rfc5041-7.1]") {
    our_server ours;
    const mpa_socket peer = ours.greet();
    const words read_call = wire_header{.writes = {{{5, 2 << 20, 0}}}}.encoded() + rpc_call(1, 2) + words{0, 2 << 20};
    for (std::uint32_t sequence = 1; sequence <= 40; ++sequence) {
        peer.write(send_frame(sequence, to_bytes(read_call)));
        REQUIRE(ours.place->run_until([&] { return ours.server.pings_run == sequence; }));
    }
    test_client{*ours.place, ours.server.bound}.call(ping::null);
}

TEST_CASE("the client offers peer-to-peer mode and sends the ready message that the Reply names", "[rfc6581-9.2]") {
    const auto [reply, first_word] = GENERATE(table<const char*, std::uint32_t>({{"10020004 80808080", 0x000ec140},
                                                                                 {"10020004 80804080", 0x002e4141},
                                                                                 {"10020004 00803fff", 0x00564143},
                                                                                 {"00010000", 0x00564143}}));
    our_client ours;
    ours.client.start(ping::null);
    const mpa_socket peer = ours.accept();
    CHECK(ours.request == request_key + from_hex("1002000c 8080c080 f6ab0e18 01010404"));
    peer.write(reply_key + from_hex(reply));
    CHECK(to_words(peer.read_frame())[0] == first_word);
}

TEST_CASE("a Reply that the client cannot live with gets a Terminate", "[rfc6581-8]") {
    const auto [reply, cause] = GENERATE(table<const char*, fault>(
        {{"10020004 00800081", fault::read_depth_too_small}, {"10020004 c0800080", fault::no_common_ready}}));
    our_client ours;
    const auto call = ours.client.start(ping::null);
    const mpa_socket peer = ours.accept();
    peer.write(reply_key + from_hex(reply));
    CHECK(peer.read(1000) == fpdu(op_terminate, {0, 2, 1, 0}, to_bytes({static_cast<std::uint32_t>(cause) << 16U})));
    peer.socket.end_output();
    CHECK(ours.client.wait(call) == cause);
    CHECK_FALSE(may_have_run(call->error));
}

TEST_CASE("a handshake that fails names its reason", "[rfc5044-7.1.2]") {
    const auto [answer, hangs_up, expected] = GENERATE(table<blob, bool, errc>({
        {reply_key + from_hex("30020004 00000000"), true, errc::connection_rejected},
        {reply_key + from_hex("90020004 00800080"), false, errc::handshake_failed},
        {reply_key + from_hex("00030000"), false, errc::handshake_failed},
        {from_hex("80000018"), false, errc::not_iwarp},
        {blob{}, true, errc::not_iwarp},
        {blob{}, false, errc::handshake_timed_out},
    }));
    our_client ours{{.connection = {.connect_timeout = expected == errc::handshake_timed_out ? 300ms : 60s}}};
    const auto call = ours.client.start(ping::null);
    const mpa_socket peer = ours.accept();
    peer.write(answer);
    if (hangs_up) { peer.socket.end_output(); }
    CHECK(ours.client.wait(call) == expected);
}

TEST_CASE("a silent responder is nudged with an empty Write", "[siw]") {
    our_client ours;
    ours.client.start(ping::null);
    const mpa_socket peer = ours.greet();
    CHECK(peer.read_send().size() == 17);
    CHECK(peer.read_frame() == tagged_frame(op_write, 1, 0, {}));
}

TEST_CASE("a reply that comes just before the end of the stream still counts", "[rfc5040-5.5]") {
    our_client ours;
    const auto call = ours.client.start(ping::null, {}, {.xid = 1});
    const mpa_socket peer = ours.greet();
    CHECK(peer.read_send().size() == 17);
    peer.write(null_reply(1));
    peer.socket.end_output();
    CHECK_FALSE(ours.client.wait(call));
}

TEST_CASE("a buffer that is taken back half way through a Write does not change again", "[rfc5040-8.1.1]") {
    our_client ours;
    blob memory(60'000);
    const xdr::bytes into = xdr::bytes::borrow(memory);
    const auto first = ours.client.start(ping::null, {}, {.xid = 1});
    const mpa_socket peer = ours.greet();
    peer.write(null_reply(1));
    REQUIRE_FALSE(ours.client.wait(first));
    const auto call = ours.client.start(ping::read, {0, 60'000}, {.timeout = 500ms, .into = {&into, 1}});
    static_cast<void>(peer.read_send());
    words message = peer.read_send();
    const wire_segment sink = wire_header::take(message).writes.at(0).at(0);

    const blob frame = tagged_frame(op_write, sink.handle, sink.offset, pattern(60'000));
    peer.write(std::span{frame}.first(30'000));
    CHECK(ours.client.wait(call) == errc::timed_out);
    const blob given_back = memory;
    peer.write(std::span{frame}.subspan(30'000));
    CHECK((to_words(peer.read_frame())[0] & 0xffffU) == op_terminate);
    peer.socket.end_output();
    REQUIRE(ours.place->run_until([&] { return ours.client.core->connection() == nullptr; }));
    CHECK(same(memory, given_back));
}

TEST_CASE("a buffer that is taken back half way through a Read Response is not read again", "[rfc5040-8.1.1]") {
    our_client ours;
    const auto first = ours.client.start(ping::null, {}, {.xid = 1});
    const mpa_socket peer = ours.greet();
    peer.write(null_reply(1));
    REQUIRE_FALSE(ours.client.wait(first));
    blob memory(15 << 20);
    const auto call = ours.client.start(ping::write, {false, xdr::bytes::borrow(memory)}, {.timeout = 500ms});
    static_cast<void>(peer.read_send());
    words message = peer.read_send();
    const wire_segment source = wire_header::take(message).reads.at(0).second;

    // Far more than the sockets hold.
    for (std::uint32_t sequence = 1; sequence <= 100; ++sequence) {
        peer.write(read_request_frame(sequence, source.length, source.handle, source.offset));
    }
    CHECK(ours.client.wait(call) == errc::timed_out);
    std::ranges::fill(memory, std::byte{0xff});
    blob frame;
    while ((frame = peer.read_frame())[3] == std::byte{0x42}) {
        REQUIRE(same(std::span{frame}.subspan(16), blob(frame.size() - 16)));
    }
    CHECK(frame == fpdu(op_terminate, {0, 2, 1, 0}, to_bytes({0x20050000})));
}

}  // namespace
}  // namespace rpcrdma::test
