/// Write lists and Reply chunks.

#include "check.hpp"
#include "echo.hpp"
#include "tools/rpcping/ping_program.hpp"

namespace conform {
namespace {

using enum strength;
namespace ping = rpcping::ping;

void expect_placed(const subject& on, std::uint32_t asked, const std::vector<std::uint32_t>& sizes) {
    probe link{on.server};
    const words call = on.data().fetch(link, asked);
    const wire_chunk room = link.sink(sizes);
    const answer got = link.ask({.writes = {room}}, call);
    const std::uint32_t count = on.data().fetched_bytes(got.results(), asked);
    expect_echo(link, got, {filled(room, count)});
    expect_fetched(link, on.data(), got, count, link.contents(got.header.writes[0]));
    const blob all = link.contents(room);
    link.expect(count % 4 == 0 || all.size() == count || all[count] == probe::untouched, "no pad after the data",
                "the byte after the data changed");
}

void one_write_chunk(const subject& on) {
    for (const std::uint32_t count : {4096U, service::max_bytes}) { expect_placed(on, count, {count}); }
}

void small_result(const subject& on) { expect_placed(on, 4, {4096}); }

void in_order(const subject& on) {
    expect_placed(on, 5000, {4096, 4096, 4096});
    expect_placed(on, 9000, {1, 4097, 2, 333, 8000});
}

void sixteen_write_segments(const subject& on) { expect_placed(on, 16 * 1000, std::vector(16, 1000U)); }

void no_write_pad(const subject& on) {
    expect_placed(on, 4093, {4093, 4});
    expect_placed(on, 4094, {4096});
}

void no_room_for_pad(const subject& on) {
    for (const std::uint32_t count : {1U, 4094U, 4095U}) { expect_placed(on, count, {count}); }
}

void unused(const subject& on) {
    probe link{on.server};
    const wire_chunk room = link.sink({100, 200});
    const answer got = link.ask({.writes = {room}}, link.null_call());
    expect_echo(link, got, {filled(room, 0)});
    link.expect(got.is_success(), "a reply");
}

void empty_chunk(const subject& on) {
    probe link{on.server};
    const answer got = link.ask({.writes = {{}}}, on.data().fetch(link, 101));
    expect_echo(link, got, {{}});
    expect_fetched(link, on.data(), got, 101);
}

void extra_chunk(const subject& on) {
    probe link{on.server};
    const words call = on.data().fetch(link, 5000);
    const std::vector rooms{link.sink({5000}), link.sink({5000})};
    const answer got = link.ask({.writes = rooms}, call);
    expect_echo(link, got, {filled(rooms[0], on.data().fetched_bytes(got.results(), 5000)), filled(rooms[1], 0)});
}

void pairs_in_order(const subject& on) {
    const blob first = some_data(101);
    const blob second = some_data(202);
    for (const std::size_t chunks : {1U, 2U}) {
        probe link{on.server};
        const words call = on.ping().call(link, ping::pair.number) + words{1} + opaque(first) + words{2, 3} +
                           opaque(second) + words{4};
        std::vector rooms{link.sink({101}), link.sink({202})};
        rooms.resize(chunks);
        const answer got = link.ask({.writes = rooms}, call);
        expect_echo(link, got, rooms);
        link.expect(link.contents(rooms[0]) == first && (chunks == 1 || link.contents(rooms[1]) == second),
                    "each result in its own chunk");
        link.expect(got.results() == words{1, 101, 2, 3} + (chunks == 1 ? opaque(second) : words{202}) + words{4},
                    "a result that has no chunk inline, and no other");
    }
}

/// An RPC error and a result that is cut to fit are answers too.
void expect_no_overrun(const subject& on, wire_header (*chunks_of)(probe&), bool may_disconnect) {
    constexpr std::uint32_t count = service::vain_bytes;
    probe link{on.server};
    const words call = on.data_of(count).fetch_in_vain(link);
    link.send(chunks_of(link), call);
    const auto got = may_disconnect ? link.try_receive() : link.receive();
    if (!got) { return; }
    const words length = part(got->results(), on.data().length_index(got->results()), 1);
    link.expect(got->bytes <= 4096 && (got->is_error(err_chunk) || (got->status() && length != words{count})),
                "ERR_CHUNK, an RPC error or a short result");
    if (!may_disconnect) { link.expect_nothing_but_service(); }
}

wire_header small_write_chunk(probe& link) { return {.writes = {link.sink({5000})}}; }
wire_header small_reply_chunk(probe& link) { return {.reply = link.sink({5000})}; }
wire_header no_chunks(probe& /*link*/) { return {}; }

void write_too_small(const subject& on) { expect_no_overrun(on, small_write_chunk, true); }
void reply_too_small(const subject& on) { expect_no_overrun(on, small_reply_chunk, true); }
void no_chunk(const subject& on) { expect_no_overrun(on, no_chunks, true); }

void stays_connected(const subject& on) {
    for (const auto chunks_of : {small_write_chunk, small_reply_chunk, no_chunks}) {
        expect_no_overrun(on, chunks_of, false);
    }
}

void long_reply(const subject& on) {
    for (const std::vector<std::uint32_t>& sizes : {std::vector{30'000U}, {3U, 4099U, 20'000U, 5000U}}) {
        probe link{on.server};
        const words call = on.data().fetch(link, 20'001);
        const wire_chunk room = link.sink(sizes);
        const answer got = link.ask({.reply = room}, call);
        expect_reply_echo(link, got, room);
        link.expect(got.rpc[0] == call[0], "a Reply chunk that starts with the XID");
        expect_fetched(link, on.data(), got, 20'001);
    }
}

void short_reply(const subject& on) {
    probe link{on.server};
    const wire_chunk room = link.sink({2000, 2000});
    expect_reply_echo(link, link.ask({.reply = room}, link.null_call()), room);
}

void all_combinations(const subject& on) {
    for (unsigned lists = 0; lists < 8; ++lists) {
        probe link{on.server};
        const words call = on.data().fetch(link, 601);
        wire_header chunks;
        if ((lists & 1U) != 0) { chunks.writes = {link.sink({601})}; }
        if ((lists & 2U) != 0) { chunks.reply = link.sink({2000}); }
        const answer got = (lists & 4U) != 0 ? link.ask_long(chunks, call) : link.ask(chunks, call);
        std::vector<wire_chunk> written = chunks.writes;
        for (wire_chunk& each : written) { each = filled(each, on.data().fetched_bytes(got.results(), 601)); }
        expect_echo(link, got, written);
        expect_fetched(link, on.data(), got, 601,
                       written.empty() ? std::nullopt : std::optional{link.contents(written[0])});
    }
}

void result_not_eligible(const subject& on) {
    probe link{on.server};
    const words call = on.data().not_eligible(link).whole();
    const wire_chunk room = link.sink({1000});
    expect_echo(link, link.ask({.writes = {room}}, call), {filled(room, 0)});
}

}  // namespace

std::vector<check> write_checks() {
    return {
        {"write-chunk", must, "8166 3.4.6", "a result is in its Write chunk when the reply comes", one_write_chunk},
        {"write-small", must, "8166 4.3.2", "a chunk is used however small the result", small_result},
        {"write-order", must, "8166 3.4.6", "segments are filled in order, and echoed with the lengths written",
         in_order},
        {"write-sixteen", must, "8267 6.4.2", "a Write chunk may have 16 segments", sixteen_write_segments},
        {"write-no-pad", must, "8166 3.4.6.2", "the pad is neither written nor counted", no_write_pad},
        {"write-exact", must, "8166 3.4.6.2", "a chunk needs no room for the pad", no_room_for_pad},
        {"write-unused", must, "8166 4.3.2.2", "a chunk that is not used is echoed with lengths of 0", unused},
        {"write-empty", must, "8166 4.3.2.3", "a chunk with no segment asks for its result inline", empty_chunk},
        {"write-extra", should, "8166 4.3.2.2", "a chunk beyond the last result is echoed unused", extra_chunk},
        {"write-pairs", should, "8166 4.3.2.1", "chunks pair with the results in order, and the rest go inline",
         pairs_in_order},
        {"write-not-eligible", must, "8166 6.1", "a result that is not eligible takes no chunk", result_not_eligible},
        {"write-too-small", must, "8166 4.5.3", "a Write chunk that is too small gives no false success",
         write_too_small},
        {"reply-chunk", must, "8166 3.5.3", "a long reply is in the Reply chunk, with its pads", long_reply},
        {"reply-echo", must, "8166 4.3.3", "a Reply chunk is echoed with the lengths written, also for a short reply",
         short_reply},
        {"reply-too-small", must, "8166 4.5.3", "a Reply chunk that is too small gives no false success",
         reply_too_small},
        {"reply-no-chunk", must, "8166 4.5.3", "a long reply with no chunk is not sent inline", no_chunk},
        {"reply-refused", should, "8267 3.1", "each of those three costs its call, and not the connection",
         stays_connected},
        {"all-lists", must, "8166 4.3", "the three lists work in all eight combinations", all_combinations},
    };
}

}  // namespace conform
