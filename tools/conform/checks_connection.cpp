/// Credits, thresholds, private data, remote invalidation and connecting again.

#include "check.hpp"

#include <set>

namespace conform {
namespace {

using enum strength;

constexpr std::uint32_t max_window = 128;
/// A reply with this much data fits 4 KiB, and not 1 KiB.
constexpr std::uint32_t middling_bytes = 2000;

void never_zero(const subject& on) {
    probe link{on.server};
    for (const std::uint32_t asked : {1U, 0U, 0xffffffffU}) {
        link.expect(link.ask({.credits = asked}, link.null_call()).whole[2] > 0, "a grant above 0");
    }
}

void full_window(const subject& on) {
    probe link{on.server, private_data(4, 4), max_window};
    std::uint32_t window = std::clamp(link.first_answer().whole[2], 1U, max_window);
    std::set<std::uint32_t> open;
    for (std::uint32_t left = 4 * max_window; left > 0 || !open.empty();) {
        for (; left > 0 && open.size() < window; --left) {
            const words call = link.null_call();
            open.insert(call[0]);
            link.send({.credits = max_window}, call);
        }
        const answer got = link.receive();
        link.expect(open.erase(got.whole[0]) == 1 && got.is_success(), "one reply to each call");
        window = std::clamp(got.whole[2], 1U, max_window);
    }
}

/// A NULL call with zeros after it. A server may take those for garbage, but it has received them.
void expect_takes(probe& link, std::size_t size) {
    words call = link.null_call();
    call.resize((size - 28) / 4);
    link.expect(link.ask({}, call).status().has_value(), "an RPC reply");
}

void takes_least(const subject& on) {
    probe link{on.server, {}};
    expect_takes(link, 1024);
}

blob record_of(const probe& link) {
    blob record = link.their_record();
    if (record.empty()) { throw skipped{"the server sends no private data"}; }
    return record;
}

void takes_announced(const subject& on) {
    probe link{on.server, private_data(256, 4)};
    expect_takes(link, (std::to_integer<std::size_t>(record_of(link)[7]) + 1) * 1024);
}

void record_form(const subject& on) {
    const probe link{on.server};
    const blob record = record_of(link);
    link.expect(record[4] == std::byte{1} && record[5] <= std::byte{1}, "version 1, and no flag but the lowest",
                "the version " + std::to_string(std::to_integer<int>(record[4])) + " and the flags " +
                    std::to_string(std::to_integer<int>(record[5])));
}

std::vector<blob> unusable_records() {
    const blob good = private_data(4, 4);
    blob later = good;
    later[4] = std::byte{9};
    return {{}, to_bytes({0x12345678, 0x01000303}), {good.begin(), good.begin() + 5}, later};
}

void connects_anyway(const subject& on) {
    blob flagged = private_data(4, 4);
    flagged[5] = std::byte{0xfe};
    std::vector<blob> all = unusable_records();
    all.insert(all.end(), {flagged, private_data(4, 4) + blob(40)});
    for (const blob& each : all) {
        const probe link{on.server, each};
        link.expect(link.first_answer().is_success(), "a reply");
    }
}

/// Asks for a reply above 1 KiB, and offers no chunk for it.
void expect_within_1k(const subject& on, const blob& ours) {
    probe link{on.server, ours};
    const answer got = link.ask({}, on.data_of(middling_bytes).fetch(link, middling_bytes));
    link.expect(got.bytes <= 1024, "no more than 1024 bytes: an error, or a short result");
}

void keeps_threshold(const subject& on) { expect_within_1k(on, private_data(4, 1)); }

void default_threshold(const subject& on) {
    for (const blob& each : unusable_records()) { expect_within_1k(on, each); }
}

void expect_uses_4k(const subject& on, const blob& ours) {
    probe link{on.server, ours};
    if (record_of(link)[6] < std::byte{3}) { throw skipped{"the server sends less than 4 KiB inline"}; }
    expect_fetched(link, on.data(), link.ask({}, on.data_of(middling_bytes).fetch(link, middling_bytes)),
                   middling_bytes);
}

void finds_record(const subject& on) {
    for (const std::size_t offset : {1U, 4U, 7U}) {
        expect_uses_4k(on, blob(offset, std::byte{0xf6}) + private_data(1, 4));
    }
}

void negotiates_afresh(const subject& on) {
    static_cast<void>(probe{on.server, private_data(1, 1)});
    expect_uses_4k(on, private_data(1, 4));
}

/// A long call, whose one rkey is the only one that a reply could invalidate.
std::pair<answer, std::uint32_t> ask_with_one_rkey(probe& link) {
    const words call = link.null_call();
    const wire_header header{.xid = call[0], .type = rdma_nomsg, .reads = link.source(0, to_bytes(call))};
    link.send(header.encoded());
    return {link.receive(), header.reads[0].second.handle};
}

void invalidation_unasked(const subject& on) {
    probe link{on.server, private_data(4, 4, false)};
    link.expect(!ask_with_one_rkey(link).first.invalidated, "a plain Send", "a Send With Invalidate");
}

void require_invalidation(const subject& on) {
    if (!probe{on.server}.takes_invalidation()) { throw skipped{"our rkeys cannot be invalidated on this device"}; }
}

void invalidation_unannounced(const subject& on) {
    require_invalidation(on);
    probe link{on.server, private_data(4, 4, true)};
    const blob record = link.their_record();
    const bool announced = !record.empty() && (record[5] & std::byte{1}) != std::byte{0};
    link.expect(!ask_with_one_rkey(link).first.invalidated || announced, "a plain Send, as the server has not set R",
                "a Send With Invalidate");
}

void invalidation_own_rkey(const subject& on) {
    require_invalidation(on);
    probe link{on.server, private_data(4, 4, true)};
    for (int call = 0; call < 2; ++call) {
        const auto [got, rkey] = ask_with_one_rkey(link);
        link.expect(got.invalidated.value_or(rkey) == rkey, "no rkey but the call's own", "another rkey");
        link.expect(!link.ask({}, link.null_call()).invalidated, "a plain Send for a call with no rkey",
                    "a Send With Invalidate");
    }
}

void resent_call(const subject& on) {
    const std::uint32_t xid = on.server.next_xid++;
    for (const std::vector<std::uint32_t>& sizes : {std::vector{6000U}, {1000U, 5000U}}) {
        probe link{on.server};
        const words call = words{xid} + part(on.data().fetch(link, 6000), 1);
        const answer got = link.ask({.writes = {link.sink(sizes)}}, call);
        link.expect(got.header.writes.size() == 1, "the Write chunk of this connection's call");
        expect_fetched(link, on.data(), got, 6000, link.contents(got.header.writes[0]));
    }
}

void stale_rkey(const subject& on) {
    probe link{on.server};
    const words call = link.null_call();
    const wire_header header{.xid = call[0], .type = rdma_nomsg, .reads = link.source(0, to_bytes(call))};
    link.revoke(header.reads[0].second);
    link.send(header.encoded());
    const auto got = link.try_receive();
    link.expect(!got || got->is_error(err_chunk), "ERR_CHUNK, or the end of the connection");
    probe{on.server}.expect_nothing_but_service();
}

}  // namespace

std::vector<check> connection_checks() {
    return {
        {"credits-nonzero", must, "8166 3.3.1", "no grant is 0, whatever was asked", never_zero},
        {"credits-window", must, "8166 3.3.1",
         "a client that keeps its window full has each call received and answered", full_window},
        {"inline-least", must, "8166 3.3.3", "a message of 1024 bytes is received", takes_least},
        {"inline-announced", must, "8797 4.2", "a message of the announced size is received", takes_announced},
        {"inline-threshold", must, "8797 4.2", "no Send is larger than the client can receive", keeps_threshold},
        {"inline-default", must, "8797 5.1", "with no usable private data, no Send is above 1024 bytes",
         default_threshold},
        {"private-form", must, "8797 4", "private data has version 1 and no reserved flag", record_form},
        {"private-any", must, "8797 5.1",
         "missing, foreign, short, later, flagged or padded private data is no reason to refuse", connects_anyway},
        {"private-offset", must, "8797 5.2", "private data is found at any offset", finds_record},
        {"private-afresh", must, "8797 4", "each connection has its own thresholds", negotiates_afresh},
        {"invalidate-unasked", must, "8797 4.1", "no rkey is invalidated unless the client has set R",
         invalidation_unasked},
        {"invalidate-unannounced", must, "8797 4.1", "no rkey is invalidated unless the server has set R",
         invalidation_unannounced},
        {"invalidate-own", must, "8797 4.1", "a reply invalidates no rkey but its own call's", invalidation_own_rkey},
        {"resend-chunks", must, "8166 3.4.6",
         "a call that comes again on a new connection is answered through its new chunks", resent_call},
        {"stale-key", must, "8166 4.5.3",
         "a chunk that cannot be read gets an error or a disconnect, and the server lives on", stale_rkey},
    };
}

}  // namespace conform
