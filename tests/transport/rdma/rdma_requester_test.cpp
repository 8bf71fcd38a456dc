/// Our client, as a server that writes its own headers sees it.

#include "tests/transport/rdma/mock_peer.hpp"

namespace rpcrdma::test {
namespace {

using namespace std::chrono_literals;

struct seen_call {
    wire_header header;
    words payload;
    std::size_t send_bytes;
};

struct calling {
    explicit calling(const client_options& options = {}, const sim::device_profile& profile = {},
                     blob offered = private_data(4, 4, true))
        : place{profile},
          peer{place, {}, {.private_data = std::move(offered), .receives = 200, .receive_bytes = 8192}},
          client{place, peer.raw.listen(*detail::socket_address::numeric("127.0.0.1", 0)).as(transport::verbs),
                 options} {}

    seen_call next() {
        words message = peer.receive();
        const std::size_t size = message.size() * 4;
        const wire_header header = wire_header::take(message);
        return {header, message, size};
    }
    void answer(const seen_call& call, std::uint32_t credits = 128) {
        peer.send(wire_header{call.header.xid, credits}.encoded() + rpc_reply(call.header.xid));
    }
    void prepare_mw(std::uint32_t credits = 128) {
        const auto first = client.start(ping::null);
        answer(next(), credits);
        REQUIRE_FALSE(client.wait(first));
    }
    void start_nulls(int count, const call_options& options = {}) {
        while (count-- > 0) { client.start(ping::null, {}, options); }
    }
    blob fetch(const wire_segment& source) {
        const xdr::bytes landed = peer.raw.read(source.length, source.handle, source.offset);
        place.settle();
        return {landed.begin(), landed.end()};
    }
    [[nodiscard]] const sim::device_counts& device() const { return place.net.counts(sim::role::client); }

    sim_world place;
    mock_peer peer;
    test_client client;
};

TEST_CASE("a NULL call is a 28-byte header that asks for credits and then the RPC call", "[rfc8166-4.2]") {
    calling link{{.connection = {.credits = 17}}};
    link.client.start(ping::null, {}, {.xid = 5});
    CHECK(link.peer.receive() == words{5, 1, 17, 0, 0, 0, 0} + rpc_call(5, 0));
}

TEST_CASE("a client holds its second call until a valid reply grants credits", "[credits][rfc8166-3.3.3]") {
    calling link{{.connection = {.credits = 8}}};
    link.start_nulls(20);
    const seen_call first = link.next();
    const std::uint32_t xid = first.header.xid;
    link.peer.send(wire_header{xid + 1000}.encoded() + rpc_reply(xid + 1000));
    link.peer.send(words{xid, 2, 128, 0, 0, 0, 0} + rpc_reply(xid));
    link.peer.send(words{xid, 1, 128, 0, 9, 0, 0} + rpc_reply(xid));
    CHECK(link.peer.unread() == 0);

    const auto [granted, allowed] =
        GENERATE(table<std::uint32_t, std::size_t>({{0, 1}, {3, 3}, {0x80000000, 8}, {0xffffffff, 8}}));
    link.answer(first, granted);
    CHECK(link.peer.unread() == allowed);
}

TEST_CASE("a grant below the calls in flight stops new ones until they drain", "[credits][rfc8166-3.3.1]") {
    calling link;
    link.prepare_mw(4);
    link.start_nulls(10);
    const std::array sent{link.next(), link.next(), link.next(), link.next()};
    link.answer(sent[3], 2);
    link.answer(sent[0], 2);
    CHECK(link.peer.unread() == 0);
    link.answer(sent[2], 2);
    CHECK(link.peer.unread() == 1);
}

TEST_CASE("a full window that is answered at once finds its Receives posted", "[credits][rfc8166-3.3.1]") {
    calling link;
    link.start_nulls(129);
    link.answer(link.next());
    REQUIRE(link.peer.unread() == 128);
    while (!link.peer.raw.inbox().empty()) { link.answer(link.next()); }
    CHECK(link.peer.is_connected());
    CHECK(link.client.counts().inline_replies == 129);
}

TEST_CASE("a call that timed out keeps its credit and its XID until its reply comes", "[credits][rfc8166-3.3.1]") {
    calling link;
    link.prepare_mw(2);
    const auto late = link.client.start(ping::null, {}, {.timeout = 1s, .xid = 7});
    const seen_call slow = link.next();
    CHECK(link.client.wait(late) == errc::timed_out);
    CHECK(link.client.wait(link.client.start(ping::null, {}, {.xid = 7})) == errc::xid_in_use);

    link.start_nulls(2);
    CHECK(link.client.wait(link.client.start(ping::null, {}, {.timeout = 1s})) == errc::timed_out_unsent);
    CHECK(link.peer.unread() == 1);
    link.answer(slow, 2);
    CHECK(link.peer.unread() == 2);
    CHECK(late->completions == 1);
}

TEST_CASE("a window full of calls that timed out closes the connection", "[credits][rfc8166-4.5.4]") {
    calling link;
    link.prepare_mw(2);
    link.start_nulls(2, {.timeout = 1s});
    link.place.loop->advance(2s);
    CHECK_FALSE(link.peer.is_connected());
    CHECK(link.client.core->last_failure() == errc::window_abandoned);
}

TEST_CASE("each direction has its own threshold and a message may fill it exactly",
          "[rfc8166-3.3.2][rfc8797-4.2][rfc8797-5.1]") {
    const auto [offered, out, in] = GENERATE(table<blob, std::uint32_t, std::uint32_t>(
        {{private_data(2, 7), 6144, 2048}, {private_data(9, 3), 3072, 5120}, {blob{}, 1024, 1024}}));
    calling link{{.connection = {.inline_send_bytes = 6144, .inline_receive_bytes = 5120}}, {}, offered};
    link.prepare_mw();
    CHECK(part(to_words(link.peer.raw.peer_private_data()), 0, 2) == words{0xf6ab0e18, 0x01000504});

    const std::uint32_t most_out = out - 28 - 40 - 8;
    link.client.start(ping::write, {false, on_heap(most_out)});
    CHECK(link.next().send_bytes == out);
    link.client.start(ping::write, {false, on_heap(most_out + 1)});
    CHECK(link.next().header.reads.size() == 1);

    const std::uint32_t most_in = in - 28 - 24 - 8;  // An error's details may take 8 bytes.
    link.client.start(ping::read, {0, most_in});
    CHECK(link.next().header.writes.empty());
    link.client.start(ping::read, {0, most_in + 8});
    CHECK(link.next().header.writes.size() == 1);
    link.client.start(ping::null, {}, {.bound = reply_bound{in - 28 - 24}});
    CHECK_FALSE(link.next().header.reply);
    link.client.start(ping::null, {}, {.bound = reply_bound{in - 28 - 24 + 4}});
    CHECK(link.next().header.reply->at(0).length == in - 28 + 4);
}

TEST_CASE("a Read chunk starts after the length word and leaves out the pad", "[rfc8166-3.4.5]") {
    calling link;
    // An NFSv3 WRITE with a 32-byte file handle.
    struct write_arguments {
        std::vector<std::byte> file;
        std::uint64_t offset;
        std::uint32_t count, stable;
        xdr::eligible<> data;
        std::uint32_t after;
    };
    link.client.start(procedure<write_arguments>{7}, {blob(32), 0, 5001, 2, on_heap(5001), 9}, {.xid = 3});
    const seen_call call = link.next();
    REQUIRE(call.header.reads.size() == 1);
    CHECK(call.header.type == rdma_msg);
    CHECK(call.header.reads[0].first == 96);
    CHECK(same(link.fetch(call.header.reads[0].second), pattern(5001)));
    CHECK(call.payload == rpc_call(3, 7) + opaque(blob(32)) + words{0, 0, 5001, 2, 5001, 9});
}

TEST_CASE("without placement a large call and its reply travel whole with their pads",
          "[rfc8166-3.5.3][rfc8166-8.2.2.3]") {
    calling link;
    link.client.start(ping::echo, {7, on_heap(5001), 9}, {.placement = false, .xid = 3});
    const seen_call call = link.next();
    CHECK(call.header.type == rdma_nomsg);
    CHECK(call.payload.empty());
    CHECK(call.header.writes.empty());
    CHECK(call.header.reply->at(0).length == 24 + 12 + 5004);
    blob whole;
    for (const auto& [position, source] : call.header.reads) {
        CHECK(position == 0);
        whole = whole + link.fetch(source);
    }
    CHECK(same(whole, to_bytes(rpc_call(3, 1) + words{7} + opaque(pattern(5001)) + words{9})));
}

TEST_CASE("a Write chunk has no room for the pad but may end with the connection's pad segment", "[rfc8166-3.4.6.2]") {
    const bool write_pad = GENERATE(false, true);
    calling link{{.write_pad = write_pad}};
    const auto call = link.client.start(ping::read, {0, 5001}, {.xid = 3});
    wire_chunk offer = link.next().header.writes.at(0);
    REQUIRE(offer.size() == (write_pad ? 2 : 1));
    CHECK(offer[0].length == 5001);

    link.peer.raw.write(pattern(5001), offer[0].handle, offer[0].offset);
    if (write_pad) {
        CHECK(offer[1].length == 4);
        offer[1].length = 3;
        link.peer.raw.write(blob(3), offer[1].handle, offer[1].offset);
    }
    link.peer.send(wire_header{.xid = 3, .writes = {offer}}.encoded() + rpc_reply(3) + words{5001});
    REQUIRE_FALSE(link.client.wait(call));
    CHECK(same(call->got->span(), pattern(5001)));
}

TEST_CASE("a false echo of the chunks fails that call alone", "[rfc8166-3.4.6][rfc8166-4.5]") {
    calling link;
    const auto check = [&](errc expected, const words& results, const std::function<void(wire_header&)>& spoil) {
        const auto call = link.client.start(ping::read, {0, 8000}, {.xid = 3});
        wire_header echo = link.next().header;
        spoil(echo);
        link.peer.send(echo.encoded() + rpc_reply(3) + results);
        CHECK(link.client.wait(call) == expected);
    };
    check(errc::bad_reply, {8000}, [](wire_header& echo) { ++echo.writes[0][0].handle; });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { ++echo.writes[0][0].offset; });
    check(errc::bad_reply, {8004}, [](wire_header& echo) { echo.writes[0][0].length = 8004; });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { echo.writes[0].push_back(echo.writes[0][0].cut(0)); });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { echo.writes.emplace_back(); });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { echo.reads.emplace_back(28, echo.writes[0][0]); });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { echo.reply = echo.writes[0]; });
    check(errc::bad_reply, {8000}, [](wire_header& echo) { echo.type = rdma_nomsg; });
    check(errc::bad_results, {7000}, [](wire_header&) {});
    check(errc::bad_results, opaque(pattern(8)), [](wire_header& echo) { echo.writes[0][0].length = 0; });
    CHECK(link.peer.is_connected());
    CHECK(link.device().valid_rkeys == 1);  // The pad.
}

TEST_CASE("a short reply may use its Reply chunk or echo it empty or leave it out", "[rfc8166-4.3.3]") {
    calling link;
    const auto call = link.client.start(procedure<xdr::none, std::uint32_t>{.max_reply_bytes = 9000}, {}, {.xid = 3});
    const wire_segment offer = link.next().header.reply->at(0);
    const words body = rpc_reply(3) + words{42};
    SECTION("used") {
        link.peer.raw.write(to_bytes(body), offer.handle, offer.offset);
        link.peer.send(wire_header{.xid = 3, .type = rdma_nomsg, .reply = {{offer.cut(28)}}}.encoded());
    }
    SECTION("echoed") { link.peer.send(wire_header{.xid = 3, .reply = {{offer.cut(0)}}}.encoded() + body); }
    SECTION("left out") { link.peer.send(wire_header{.xid = 3}.encoded() + body); }
    REQUIRE_FALSE(link.client.wait(call));
    CHECK(*call->got == 42);
}

TEST_CASE("RDMA_ERROR ends its call for good and frees its credit", "[rfc8166-4.5]") {
    calling link;
    const auto first = link.client.start(ping::null, {}, {.xid = 3});
    const auto second = link.client.start(ping::null, {}, {.xid = 4});
    link.next();
    link.peer.send({3, 1, 1, rdma_error, err_chunk});
    CHECK(link.client.wait(first) == errc::chunk_error);
    CHECK(link.next().header.xid == 4);
    link.peer.send({4, 1, 1, rdma_error, err_vers, 2, 3});
    CHECK(link.client.wait(second) == errc::wrong_transport_version);
    CHECK(second->got.header().versions == version_range{2, 3});
    CHECK(link.peer.unread() == 0);
}

TEST_CASE("more bad messages than there are Receives are dropped with no answer", "[rfc8166-4.5][rfc8166-4.6]") {
    calling link{{.connection = {.credits = 1}}};
    const words junk = GENERATE(words{3, 1}, words{3, 1, 1, rdma_done, 0, 0, 0}, words{3, 1, 1, rdma_error},
                                words{3, 1, 1, rdma_error, 9}, words{3, 1, 1, rdma_error, err_vers, 1},
                                words{3, 1, 1, rdma_msgp, 0, 0, 0, 0, 0} + rpc_reply(3),
                                words{3, 1, 1, rdma_msg, 0, 1, 0xffffffff} + rpc_reply(3), wire_header{3}.encoded(),
                                wire_header{3}.encoded() + rpc_reply(4), wire_header{3}.encoded() + words{3, 2});
    const auto call = link.client.start(ping::null, {}, {.xid = 3});
    const seen_call sent = link.next();
    for (int round = 0; round < 20; ++round) {
        link.peer.send(junk);
        REQUIRE(link.peer.unread() == 0);
    }
    CHECK(call->completions == 0);
    link.answer(sent);
    link.answer(sent);
    CHECK(link.peer.is_connected());
    CHECK_FALSE(link.client.wait(call));
    CHECK(link.client.counts().bad_messages == 21);
}

TEST_CASE("an RPC error stays an error whatever follows it", "[rfc5531-9]") {
    calling link;
    const auto [body, expected] = GENERATE(table<words, errc>({{{3, 1, 0, 0, 0, 5}, errc::system_error},
                                                               {{3, 1, 1, 1, 5}, errc::auth_error},
                                                               {{3, 1, 1, 0, 2, 2}, errc::wrong_rpc_version},
                                                               {{3, 1, 0, 0, 0, 6}, errc::bad_reply},
                                                               {{3, 1, 2}, errc::bad_reply}}));
    const auto call = link.client.start(ping::delay, 0, {.xid = 3});
    link.next();
    link.peer.send(wire_header{3}.encoded() + body + words{42, 0, 0, 0});
    CHECK(link.client.wait(call) == expected);
    CHECK(*call->got == 0);
}

TEST_CASE("no key is open once the caller has its result", "[rfc8166-4.4.1][rfc8166-8.1.3][rfc8797-4.1]") {
    const bool windows = GENERATE(false, true);
    const bool invalidate = windows && GENERATE(false, true);
    calling link{{.write_pad = false}, windows ? with_windows() : sim::device_profile{}};
    link.place.rough = true;
    const auto call = link.client.start(ping::echo, {7, on_heap(8000), 9}, {.xid = 3});
    const wire_header offer = link.next().header;
    CHECK(link.peer.raw.peer_private_data()[5] == std::byte{windows});
    CHECK(link.device().valid_rkey_bytes == 16000);

    const wire_segment sink = offer.writes[0][0];
    link.peer.raw.write(pattern(8000), sink.handle, sink.offset);
    link.peer.send(wire_header{.xid = 3, .writes = offer.writes}.encoded() + rpc_reply(3) + words{7, 8000, 9},
                   invalidate ? std::optional{sink.handle} : std::nullopt);
    REQUIRE_FALSE(link.client.wait(call));
    CHECK(link.device().valid_rkeys == 0);
    CHECK(link.device().local_invalidations == (windows ? 2U : 0U) - (invalidate ? 1U : 0U));

    link.peer.raw.write(blob(8000), sink.handle, sink.offset);
    CHECK_FALSE(link.peer.is_connected());
    CHECK(same(call->got->data.span(), pattern(8000)));
}

TEST_CASE("no key is open while a completion runs", "[rfc8166-4.4.1]") {
    sim_world place{GENERATE(false, true) ? with_windows() : sim::device_profile{}};
    test_server server{place};
    test_client client{place, server.bound, {.write_pad = false}};
    std::optional<std::size_t> open;
    detail::start_call(client.core->calls(), ping::echo, {7, on_heap(8000), 9}, {},
                       [&](std::error_code, const reply<ping::blob>&) { open = place.net.counts().valid_rkeys; });
    place.settle();
    CHECK(open == 0U);
}

TEST_CASE("a reply that invalidates a key of another call closes the connection", "[rfc8797-4.1]") {
    const bool offered = GENERATE(false, true);
    calling link{{.connection = {.remote_invalidation = offered}}, with_windows()};
    link.prepare_mw();
    const auto first = link.client.start(ping::write, {false, on_heap(8000)}, {.xid = 3});
    link.client.start(ping::write, {false, on_heap(8000)}, {.xid = 4});
    const std::array keys{link.next().header.reads[0].second.handle, link.next().header.reads[0].second.handle};
    link.peer.send(wire_header{3}.encoded() + rpc_reply(3) + words{0, 0}, keys[offered ? 1 : 0]);
    CHECK(link.client.wait(first) == errc::connection_lost);
    CHECK(link.client.core->last_failure() == errc::peer_invalidated_wrong_key);
}

TEST_CASE("a key that cannot be revoked closes the connection before the call ends", "[rfc8166-4.5.4]") {
    const bool windows = GENERATE(false, true);
    calling link{{}, windows ? with_windows() : sim::device_profile{}};
    const auto call = link.client.start(ping::write, {false, on_heap(8000)}, {.xid = 3});
    link.next();
    link.place.net.inject({.at = windows ? sim::step::post : sim::step::deregister, .side = sim::role::client});
    link.peer.send(wire_header{3}.encoded() + rpc_reply(3) + words{8000, 0});
    CHECK_FALSE(link.client.wait(call));
    CHECK(call->got->count == 8000);
    CHECK(link.device().open_queue_pairs == 0);
}

TEST_CASE("a call whose Send reads the caller's memory ends only after that Send", "[rfc8166-4.4.1]") {
    calling link{{}, {.late_send_completions = true}};
    const xdr::bytes data = in_pool(xdr::pool{}, 3000);
    const auto call = link.client.start(ping::write, {false, data}, {.xid = 3});
    link.next();
    link.peer.send(wire_header{3}.encoded() + rpc_reply(3) + words{3000, 0});
    REQUIRE_FALSE(link.client.wait(call));
    CHECK(data.unique());
    fill(data.span(), 9);  // The device would notice.
}

}  // namespace
}  // namespace rpcrdma::test
