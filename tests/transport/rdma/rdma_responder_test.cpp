/// Our server, as a client that writes its own headers sees it.

#include "tests/transport/rdma/mock_peer.hpp"

namespace rpcrdma::test {
namespace {

using detail::remote_access;

struct served {
    explicit served(conform::raw_options calling = {.private_data = private_data(4, 4), .receives = 200},
                    const server_options& options = {}, const sim::device_profile& profile = {})
        : place{profile}, server{place, options}, peer{place, with_windows(profile), std::move(calling)} {
        peer.raw.connect(*detail::socket_address::numeric(server.bound.host, server.bound.port));
        REQUIRE(peer.is_connected());
    }

    words ask(const words& message) {
        peer.send(message);
        return peer.receive();
    }
    words ask(const wire_header& header, const words& payload = {}) { return ask(header.encoded() + payload); }
    wire_segment source(std::span<const std::byte> data) { return peer.raw.register_remote(data, remote_access::read); }
    wire_segment source(const words& data) { return source(to_bytes(data)); }
    conform::raw_peer::segment sink(std::size_t size) { return peer.raw.register_remote(size, remote_access::write); }
    void check_still_serves() {
        CHECK(ask(wire_header{.xid = 99}, rpc_call(99, 0)) == wire_header{.xid = 99}.encoded() + rpc_reply(99));
    }
    [[nodiscard]] std::size_t posted(detail::opcode operation) const {
        return place.net.counts(sim::role::server).requests(operation);
    }

    sim_world place;
    test_server server;
    mock_peer peer;
};

const words chunk_error{1, 1, 128, rdma_error, err_chunk};
const words garbage_reply = wire_header{}.encoded() + rpc_reply(1, 4);

words blob_of(std::span<const std::byte> data) { return words{7} + opaque(data) + words{9}; }

blob read_pattern(std::uint32_t count) {
    blob data(count);
    for (std::uint32_t index = 0; index < count; ++index) { data[index] = static_cast<std::byte>(index % 251); }
    return data;
}

TEST_CASE("a NULL call gets a 28-byte header with a grant and then the RPC reply", "[rfc8166-4.2]") {
    served link;
    const std::uint32_t asked = GENERATE(0U, 1U, 0x80000000U, 0xffffffffU);
    CHECK(link.ask(words{5, 1, asked, 0, 0, 0, 0} + rpc_call(5, 0)) == words{5, 1, 128, 0, 0, 0, 0, 5, 1, 0, 0, 0, 0});
}

TEST_CASE("a client that calls the instant each reply arrives always finds a Receive", "[credits][rfc8166-3.3.1]") {
    const std::uint32_t credits = GENERATE(1U, 2U, 3U, 7U, 128U);
    served link{{.receives = 200}, {.connection = {.credits = credits}}};
    CHECK(link.ask(wire_header{}, rpc_call(1, 0))[2] == credits);
    for (std::uint32_t index = 0; index < credits; ++index) {
        link.peer.send(wire_header{}.encoded() + rpc_call(1, 0));
    }
    for (int round = 0; round < 600; ++round) {
        REQUIRE(link.peer.receive()[2] == credits);
        link.peer.send(wire_header{}.encoded() + rpc_call(1, 0));
    }
    CHECK(link.peer.is_connected());
}

TEST_CASE("a shortage of Receives lowers the grant to what is posted", "[credits][rfc8166-3.3.1]") {
    served link{{.receives = 200}, {.connection = {.inline_receive_bytes = 4096, .max_pool_bytes = 256 * 1024}}};
    const std::uint32_t granted = link.ask(wire_header{}, rpc_call(1, 0))[2];
    CHECK(granted >= 56);
    CHECK(granted < 256 / 4);  // One buffer still holds the call.
    for (std::uint32_t index = 0; index < granted; ++index) {
        link.peer.send(wire_header{}.encoded() + rpc_call(1, 0, manual_program));
    }
    CHECK(link.peer.is_connected());
    CHECK(link.server.requests.size() == granted);
}

TEST_CASE("a client far beyond its credits loses its own connection alone", "[credits]") {
    served link{{.receives = 200}, {.connection = {.credits = 8}}};
    link.place.rough = true;
    test_client other{link.place, link.server.bound};
    other.call(ping::null);
    link.ask(wire_header{}, rpc_call(1, 0));
    for (int index = 0; index < 12; ++index) {
        link.peer.send(wire_header{}.encoded() + rpc_call(1, 0, manual_program));
    }
    CHECK(link.peer.is_connected());
    link.peer.send(wire_header{}.encoded() + rpc_call(1, 0, manual_program));
    CHECK_FALSE(link.peer.is_connected());
    CHECK(link.server.requests.size() == 12);
    other.call(ping::null);
    CHECK(other.counts().connections == 1);
}

TEST_CASE("the server sends up to the lower of its send size and the client's receive size",
          "[rfc8797-4.2][rfc8797-5]") {
    const auto [offered, threshold] =
        GENERATE(table<blob, std::uint32_t>({{private_data(7, 2), 2048},
                                             {private_data(1, 9), 3072},
                                             {from_hex("010203") + private_data(7, 2), 2048},
                                             {blob{}, 1024},
                                             {from_hex("f6ab0e18 02000303"), 1024}}));
    served link{{.private_data = offered},
                {.connection = {.inline_send_bytes = 3072 + 1000, .inline_receive_bytes = 5120}}};
    // Its Receives are no larger than the client says that it sends, but hold 4 KiB.
    CHECK(part(to_words(link.peer.raw.peer_private_data()), 0, 2) ==
          words{0xf6ab0e18, offered == private_data(1, 9) ? 0x01010203U : 0x01010204U});
    const std::uint32_t most = threshold - 28 - 24 - 4;
    CHECK(link.ask(wire_header{}, rpc_call(1, 2) + words{0, most}).size() * 4 == threshold);
    CHECK(link.ask(wire_header{}, rpc_call(1, 2) + words{0, most + 1}) == chunk_error);
}

TEST_CASE("a Read chunk may leave its pad out or hold it or add it as a segment", "[rfc8166-3.4.5.2]") {
    served link;
    const std::uint32_t length = GENERATE(1U, 21U, 22U, 23U, 24U);
    const blob data = pattern(length);
    const wire_segment all = link.source(to_words(data));
    const words inline_part = rpc_call(1, 1) + words{7, length, 9};
    const words expected = wire_header{}.encoded() + rpc_reply(1) + blob_of(data);

    CHECK(link.ask({.reads = {{48, all.cut(length)}}}, inline_part) == expected);
    CHECK(link.ask({.reads = {{48, all}}}, inline_part) == expected);
    CHECK(link.ask({.reads = {{48, all.cut(length)}, {48, all.cut(all.length - length, length)}}}, inline_part) ==
          expected);
    CHECK(link.ask({.reads = {{48, all.cut(1)}, {48, all.cut(0)}, {48, all.cut(length - 1, 1)}}}, inline_part) ==
          expected);
}

TEST_CASE("a Position counts the earlier chunks and their pads", "[rfc8166-3.4.5][rfc8166-3.5.3]") {
    served link;
    const blob first = pattern(5, 1);
    const blob second = pattern(6, 2);
    const words reduced = rpc_call(1, 5) + words{7, 5, 9, 7, 6, 9};
    const words expected = wire_header{}.encoded() + rpc_reply(1) + blob_of(first) + blob_of(second);
    const wire_segment one = link.source(first);
    const wire_segment two = link.source(second);
    const wire_segment rest = link.source(reduced);

    CHECK(link.ask({.reads = {{48, one}, {68, two}}}, reduced) == expected);
    CHECK(link.ask({.reads = {{68, two}, {48, one}}}, reduced) == expected);
    // Both fall inside a segment of the position-zero chunk.
    CHECK(link.ask({.type = rdma_nomsg,
                    .reads = {{0, rest.cut(13)}, {0, rest.cut(rest.length - 13, 13)}, {48, one}, {68, two}}}) ==
          expected);
}

TEST_CASE("a long call may be short and may need more Reads than the link allows at once",
          "[rfc8166-3.5.3][rfc8166-3.4.5.1]") {
    served link{{}, {}, {.read_depth = 2}};
    const wire_segment call = link.source(rpc_call(1, 0));
    wire_header header{.type = rdma_nomsg};
    for (std::uint32_t index = 0; index < call.length; ++index) { header.reads.emplace_back(0, call.cut(1, index)); }
    CHECK(link.ask(header) == wire_header{}.encoded() + rpc_reply(1));
    CHECK(link.posted(detail::opcode::read) == 40);
}

TEST_CASE("a Read list that makes no message is refused unread", "[rfc8166-4.5.2][rfc8166-8.1.4]") {
    served link{{}, {.connection = {.max_message_bytes = 8192}}};
    const wire_segment data = link.source(pattern(8));
    const words call = rpc_call(1, 1) + words{7, 8, 9};

    CHECK(link.ask({.reads = {{50, data}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{56, data}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{48, data}, {52, data}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{0, data}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{48, data.cut(8192 - 48)}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{48, data.cut(0xffffffff)}, {48, data.cut(9)}}}, call) == chunk_error);
    CHECK(link.ask({.reads = {{0xfffffffc, data}}}, call) == chunk_error);
    CHECK(link.ask(wire_header{.type = rdma_nomsg}) == chunk_error);
    CHECK(link.ask({.type = rdma_nomsg, .reads = {{48, data}}}) == chunk_error);
    CHECK(link.ask({.reads = {{48, data}}}, rpc_call(2, 1) + words{7, 8, 9}) == chunk_error);
    CHECK(link.posted(detail::opcode::read) == 0);
    CHECK(link.server.pings_run == 0);
    link.check_still_serves();
}

TEST_CASE("a client that takes no Reads has its Read list refused", "[rfc8166-3.3.1]") {
    served link{{}, {}, {.read_depth = 0}};
    CHECK(link.ask({.type = rdma_nomsg, .reads = {{0, link.source(rpc_call(1, 0))}}}) == chunk_error);
    link.check_still_serves();
}

TEST_CASE("arguments that disagree with their chunks are garbage", "[rfc8166-4.5.2][rfc8166-6.1]") {
    served link;
    const wire_segment data = link.source(pattern(8));
    CHECK(link.ask(wire_header{}, rpc_call(1, 1) + words{7, 0xfffffff0}) == garbage_reply);
    CHECK(link.ask({.reads = {{48, data}}}, rpc_call(1, 1) + words{7, 12, 9}) == garbage_reply);
    CHECK(link.ask({.reads = {{48, data}}}, rpc_call(1, 1) + words{7, 3, 9}) == garbage_reply);
    // PING_LONG has nothing eligible, and neither has the RPC header.
    CHECK(link.ask({.reads = {{48, data}}}, rpc_call(1, 4) + words{7, 8, 9, 0, 0}) == garbage_reply);
    CHECK(link.ask({.reads = {{32, data}}}, rpc_call(1, 0)) == garbage_reply);
}

TEST_CASE("a Write chunk is filled in order and echoed with the lengths written", "[rfc8166-3.4.6]") {
    served link;
    const std::array sinks{link.sink(4096), link.sink(4096), link.sink(4096)};
    const wire_chunk offer(sinks.begin(), sinks.end());

    const wire_header echo{.writes = {{offer[0], offer[1].cut(904), offer[2].cut(0)}}};
    CHECK(link.ask({.writes = {offer}}, rpc_call(1, 2) + words{0, 5000}) ==
          echo.encoded() + rpc_reply(1) + words{5000});
    const blob expected = read_pattern(5000) + blob(3 * 4096 - 5000);
    for (std::size_t index = 0; index < sinks.size(); ++index) {
        CHECK(same(sinks[index].memory.span(), std::span{expected}.subspan(index * 4096, 4096)));
    }

    // However small the result is.
    CHECK(link.ask({.writes = {{offer[2]}}}, rpc_call(1, 2) + words{0, 1}) ==
          wire_header{.writes = {{offer[2].cut(1)}}}.encoded() + rpc_reply(1) + words{1});
}

TEST_CASE("the pad is neither written nor counted", "[rfc8166-3.4.6.2]") {
    served link;
    const auto data = link.sink(4096);
    const auto pad = link.sink(4);
    std::ranges::fill(data.memory, std::byte{0xee});
    const wire_segment exact = wire_segment{data}.cut(4093);
    const words tail = rpc_reply(1) + words{4093};
    CHECK(link.ask({.writes = {{exact, pad}}}, rpc_call(1, 2) + words{0, 4093}) ==
          wire_header{.writes = {{exact, wire_segment{pad}.cut(0)}}}.encoded() + tail);
    CHECK(link.ask({.writes = {{data}}}, rpc_call(1, 2) + words{0, 4093}) ==
          wire_header{.writes = {{exact}}}.encoded() + tail);
    CHECK(same(data.memory.span().last(3), from_hex("eeeeee")));
}

TEST_CASE("Write chunks pair with the eligible results in order", "[rfc8166-4.3.2]") {
    served link;
    const blob first = pattern(5, 1);
    const blob second = pattern(6, 2);
    const words call = rpc_call(1, 5) + blob_of(first) + blob_of(second);
    const auto memory = link.sink(100);
    const wire_segment one = wire_segment{memory}.cut(50);
    const wire_segment two = wire_segment{memory}.cut(50, 50);
    const auto answer = [](const std::vector<wire_chunk>& echo) {
        return wire_header{.writes = echo}.encoded() + rpc_reply(1);
    };

    SECTION("one each and one left over") {
        CHECK(link.ask({.writes = {{one}, {two}, {one, two}}}, call) ==
              answer({{one.cut(5)}, {two.cut(6)}, {one.cut(0), two.cut(0)}}) + words{7, 5, 9, 7, 6, 9});
        CHECK(same(memory.memory.span().subspan(50, 6), second));
    }
    SECTION("a result beyond the last chunk goes inline") {
        CHECK(link.ask({.writes = {{one}}}, call) == answer({{one.cut(5)}}) + words{7, 5, 9} + blob_of(second));
    }
    SECTION("an empty chunk asks for its result inline") {
        CHECK(link.ask({.writes = {{}, {two}}}, call) == answer({{}, {two.cut(6)}}) + blob_of(first) + words{7, 6, 9});
    }
    SECTION("a handler can pass a chunk by") {
        link.peer.send(wire_header{.writes = {{one}, {two}}}.encoded() + rpc_call(1, 0, manual_program));
        link.server.next_request().reply_with([&](xdr::encoder& out) {
            out.skip_chunk();
            out.put_opaque(second, xdr::unbounded, xdr::placement::eligible);
        });
        CHECK(link.peer.receive() == answer({{one.cut(0)}, {two.cut(6)}}) + words{6});
    }
    SECTION("an error leaves them unused") {
        CHECK(link.ask({.writes = {{one, two}}}, rpc_call(1, 99)) ==
              wire_header{.writes = {{one.cut(0), two.cut(0)}}}.encoded() + rpc_reply(1, 3));
    }
    SECTION("nothing is written unless all of it fits") {
        CHECK(link.ask({.writes = {{one}, {two.cut(5)}}}, call) == chunk_error);
        CHECK(link.posted(detail::opcode::write) == 0);
    }
}

TEST_CASE("a Reply chunk is used only for what does not fit inline", "[rfc8166-3.5.3][rfc8166-4.3.3]") {
    served link;
    const auto memory = link.sink(8000);
    const wire_chunk offer{wire_segment{memory}.cut(1001), wire_segment{memory}.cut(6999, 1001)};
    const std::uint32_t most_inline = 4096 - (28 + 4 + 32) - 24 - 4;

    CHECK(link.ask({.reply = offer}, rpc_call(1, 2) + words{0, most_inline}) ==
          wire_header{.reply = {{offer[0].cut(0), offer[1].cut(0)}}}.encoded() + rpc_reply(1) +
              opaque(read_pattern(most_inline)));

    const blob whole = to_bytes(rpc_reply(1) + opaque(read_pattern(most_inline + 1)));
    CHECK(link.ask({.reply = offer}, rpc_call(1, 2) + words{0, most_inline + 1}) ==
          wire_header{.type = rdma_nomsg,
                      .reply = {{offer[0], offer[1].cut(static_cast<std::uint32_t>(whole.size()) - 1001)}}}
              .encoded());
    CHECK(same(memory.memory.span().first(whole.size()), whole));

    CHECK(link.ask({.reply = offer}, rpc_call(1, 2) + words{0, 8000 - 27}) == chunk_error);
}

TEST_CASE("Read list and Write list and Reply chunk work in all eight combinations", "[rfc8166-4.3]") {
    const bool reads = GENERATE(false, true);
    const bool writes = GENERATE(false, true);
    const bool long_reply = GENERATE(false, true);
    served link{{.private_data = private_data(4, 1)}};
    const blob first = pattern(101, 1);
    const blob second = pattern(long_reply ? 2001 : 5, 2);
    const auto placed = link.sink(101);
    const auto rest = link.sink(4000);

    wire_header header;
    if (reads) { header.reads = {{48, link.source(first)}}; }
    if (writes) { header.writes = {{placed}}; }
    if (long_reply) { header.reply = {rest}; }
    words message = link.ask(header, rpc_call(1, 5) + (reads ? words{7, 101, 9} : blob_of(first)) + blob_of(second));

    const wire_header echo = wire_header::take(message);
    CHECK(echo.reads.empty());
    CHECK(echo.type == (long_reply ? rdma_nomsg : rdma_msg));
    if (long_reply) { message = message + to_words(rest.memory.span().first(echo.reply->at(0).length)); }
    CHECK(message == rpc_reply(1) + (writes ? words{7, 101, 9} : blob_of(first)) + blob_of(second));
    CHECK(same(placed.memory.span(), writes ? first : blob(101)));
}

TEST_CASE("a header cut at any byte costs one call at most", "[rfc8166-4.5]") {
    served link;
    const wire_segment any{1, 2, 3};
    const blob header = to_bytes(wire_header{.reads = {{40, any}}, .writes = {{any, any}}, .reply = {{any}}}.encoded());
    for (std::size_t size = 0; size < header.size(); ++size) {
        CAPTURE(size);
        link.peer.raw.send(std::span{header}.first(size));
        if (size >= 28) { CHECK(link.peer.receive() == chunk_error); }
        CHECK(link.peer.unread() == 0);
    }
    link.check_still_serves();
}

TEST_CASE("a header that does not parse gets ERR_CHUNK", "[rfc8166-4.5.2][rfc8166-4.6.1]") {
    served link;
    const words call = rpc_call(1, 0);
    CHECK(link.ask(words{1, 1, 0, rdma_msgp, 0, 0, 0, 0, 0} + call) == chunk_error);
    CHECK(link.ask(words{1, 1, 0, 5, 0, 0, 0} + call) == chunk_error);
    CHECK(link.ask(words{1, 1, 0, rdma_msg, 2, 0, 0} + call) == chunk_error);
    CHECK(link.ask(words{1, 1, 0, rdma_msg, 0, 0, 2} + call) == chunk_error);
    for (const std::uint32_t count : {0x10000000U, 0x10000001U, 0xffffffffU}) {
        CHECK(link.ask(words{1, 1, 0, rdma_msg, 0, 1, count} + call) == chunk_error);
        CHECK(link.ask(words{1, 1, 0, rdma_msg, 0, 0, 1, count} + call) == chunk_error);
    }
    CHECK(link.ask(wire_header{}) == chunk_error);
    CHECK(link.ask(wire_header{}, rpc_call(2, 0)) == chunk_error);
    CHECK(link.ask({.type = rdma_nomsg, .reads = {{0, link.source(rpc_call(2, 0))}}}) == chunk_error);
    CHECK(link.server.pings_run == 0);
    link.check_still_serves();
}

TEST_CASE("another version gets ERR_VERS under its own XID and version", "[rfc8166-4.5.1]") {
    served link;
    const std::uint32_t version = GENERATE(0U, 2U, 0xffffffffU);
    CHECK(link.ask(words{8, version, 0, 77, 77, 77, 77}) == words{8, version, 128, rdma_error, err_vers, 1, 1});
    link.check_still_serves();
}

TEST_CASE("more messages that need no answer than there are Receives are all dropped",
          "[rfc8166-4.2.4][rfc8166-4.6.2]") {
    served link{{}, {.connection = {.credits = 2}}};
    const words junk =
        GENERATE(words{1, 1, 1, rdma_done, 0, 0, 0}, words{1, 1, 1, rdma_error, err_chunk},
                 words{1, 1, 1, rdma_error, err_vers, 1, 1}, words{1, 1}, wire_header{}.encoded() + rpc_reply(1));
    for (int round = 0; round < 20; ++round) {
        link.peer.send(junk);
        REQUIRE(link.peer.unread() == 0);
    }
    CHECK(link.ask(wire_header{}, rpc_call(1, 0)) == wire_header{.credits = 2}.encoded() + rpc_reply(1));
}

TEST_CASE("a bad RPC header gets RPC's own refusal", "[rfc5531-9]") {
    served link;
    const words header = wire_header{}.encoded();
    CHECK(link.ask(wire_header{}, {1, 0, 3, ping::program, 1, 0, 0, 0, 0, 0}) == header + words{1, 1, 1, 0, 2, 2});
    CHECK(link.ask(wire_header{}, {1, 0, 2, ping::program, 1, 0, 1, 404, 0, 0}) == header + words{1, 1, 1, 1, 1});
    CHECK(link.ask(wire_header{}, {1, 0, 2, ping::program, 1, 0, 0, 0, 0}) == header + words{1, 1, 1, 1, 3});
    CHECK(link.ask(wire_header{}, {1, 0, 2}) == garbage_reply);
}

TEST_CASE("a reply that cannot be sent closes the connection", "[rfc8166-4.5.4]") {
    served link;
    link.place.net.inject(
        {.at = GENERATE(sim::step::post, sim::step::register_local), .persistent = true, .side = sim::role::server});
    link.peer.send(wire_header{}.encoded() + rpc_call(1, 0));
    CHECK_FALSE(link.peer.is_connected());
}

TEST_CASE("chunks that cannot be registered cost one call and are not blamed on it", "[rfc8166-4.5.3]") {
    served link;
    link.check_still_serves();
    const wire_segment memory = link.sink(8000);
    const wire_segment data = link.source(pattern(8));
    link.place.net.inject({.at = sim::step::register_local, .persistent = true, .side = sim::role::server});
    CHECK(link.ask({.writes = {{memory}}}, rpc_call(1, 2) + words{0, 8000}) ==
          wire_header{.writes = {{memory.cut(0)}}}.encoded() + rpc_reply(1, 5));
    CHECK(link.ask({.reads = {{48, data}}}, rpc_call(1, 1) + words{7, 8, 9}) ==
          wire_header{}.encoded() + rpc_reply(1, 5));
    link.place.net.clear_faults();
    link.check_still_serves();
}

TEST_CASE("the server invalidates only the sole handle of a call and only if both sides agreed", "[rfc8797-4.1]") {
    const bool client_offers = GENERATE(false, true);
    const bool server_offers = GENERATE(false, true);
    served link{{.private_data = private_data(4, 4, client_offers)},
                {.connection = {.remote_invalidation = server_offers}}};
    const wire_segment one = link.sink(100);
    const wire_segment two = link.sink(4);
    const words call = rpc_call(1, 2) + words{0, 99};

    link.ask({.writes = {{one, two}}}, call);
    CHECK_FALSE(link.peer.invalidated);
    link.ask({.writes = {{one.cut(98)}}}, call);
    CHECK_FALSE(link.peer.invalidated);
    link.ask({.writes = {{one.cut(50), one.cut(50, 50)}}}, call);
    CHECK(link.peer.invalidated == (client_offers && server_offers ? std::optional{one.handle} : std::nullopt));
    CHECK(link.place.net.counts(sim::role::server).exposures_made == 0);
}

TEST_CASE("a stale key costs its connection and the call never runs", "[rfc8166-4.5.3]") {
    served link;
    link.place.rough = true;
    link.peer.send(wire_header{.reads = {{48, {12345, 8, 0}}}}.encoded() + rpc_call(1, 1) + words{7, 8, 9});
    CHECK_FALSE(link.peer.is_connected());
    CHECK(link.server.pings_run == 0);
    test_client{link.place, link.server.bound}.call(ping::null);
}

}  // namespace
}  // namespace rpcrdma::test
