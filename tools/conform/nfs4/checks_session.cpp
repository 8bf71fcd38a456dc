/// A session's sizes, and its reply cache across connections (RFC 5661, section 2.10.6, and RFC 8267, section 6.6).

#include "checks.hpp"
#include "tools/conform/echo.hpp"

#include <fmt/core.h>

namespace conform::nfs4 {
namespace {

using enum strength;

/// Well above the thresholds, and no multiple of a page.
constexpr std::uint32_t roomy_bytes = 10'000;

/// A READ of this size fits inline, and in the reply cache of a small slot.
constexpr std::uint32_t replayed_bytes = 401;

void expect_no_more(const probe& link, const channel& asked, const channel& granted) {
    const auto sizes = [](const channel& each) {
        return fmt::format("{} bytes for a request, {} for a response and {} for a cached one", each.max_request_bytes,
                           each.max_response_bytes, each.max_cached_bytes);
    };
    link.expect(granted.max_request_bytes <= asked.max_request_bytes &&
                    granted.max_response_bytes <= asked.max_response_bytes &&
                    granted.max_cached_bytes <= asked.max_cached_bytes,
                "at most " + sizes(asked), sizes(granted));
}

void sizes_not_raised(const subject& on) {
    const files& prepared = on.nfs41();
    probe link{on.server};
    for (const std::uint32_t size : {2048U, 4096 - plain_header_bytes, roomy_bytes}) {
        const session_terms asked{.fore = {size, size, 1024, 8}, .back = {size, size, 0, 2}};
        const client nfs{link, prepared.caller, asked};
        expect_no_more(link, asked.fore, nfs.granted().fore);
        expect_no_more(link, asked.back, nfs.granted().back);
    }
}

void largest_request(const subject& on) {
    const files& prepared = on.nfs41();
    probe link{on.server};
    session_terms asked;
    asked.fore.max_request_bytes = roomy_bytes;
    client nfs{link, prepared.caller, asked};
    const std::size_t granted = std::min(nfs.granted().fore.max_request_bytes, roomy_bytes) / 4 * 4;
    const std::size_t overhead = nfs.bytes_of({putfh(prepared.written), write(0, {})});
    if (granted <= overhead || granted - overhead > prepared.max_write_bytes) {
        throw skipped{"no WRITE can just fill ca_maxrequestsize"};
    }
    for (const bool is_long : {false, true}) {
        const blob data = some_data(granted - overhead);
        const compound call = nfs.make({putfh(prepared.written), write(0, data)});
        results got{link, is_long ? link.ask_long({}, call.whole()) : call.ask_reduced(link)};
        const std::uint32_t count = got.after(op::putfh).take_write(data.size());
        expect_written(link, read_back(link, nfs, prepared, count), slice(data, 0, count));
    }
}

void largest_response(const subject& on) {
    const files& prepared = on.nfs41();
    probe link{on.server};
    client nfs{link, prepared.caller, {.fore = {roomy_bytes, roomy_bytes, 1024, 8}}};
    const std::uint32_t granted = std::min(nfs.granted().fore.max_response_bytes, roomy_bytes);
    if (granted < 1024) { throw skipped{"it needs a ca_maxresponsesize of 1024"}; }
    const wire_chunk room = link.sink({granted});
    for (const std::uint32_t count : {granted / 2, 2 * granted}) {
        const answer reply = link.ask({.reply = room}, nfs.make({putfh(prepared.read), read(0, count)}).whole());
        link.expect(reply.is_success(), "a reply within ca_maxresponsesize, if only NFS4ERR_REP_TOO_BIG");
        results got{link, reply};
        if (count > granted && got.outcome() == status::rep_too_big) { return; }
        expect_read(got.after(op::putfh), prepared, 0, count);
        got.expect_end();
    }
}

void require_cache(const client& nfs) {
    constexpr std::uint32_t needed_bytes = 1024;
    if (nfs.granted().fore.max_cached_bytes < needed_bytes) {
        throw skipped{fmt::format("it needs a ca_maxresponsesize_cached of {}", needed_bytes)};
    }
}

/// A second CREATE of the link would fail, so success shows that the reply is the cached one.
void replayed_change(const subject& on) {
    const files& prepared = on.nfs41();
    probe first{on.server};
    client nfs{first, prepared.caller};
    require_cache(nfs);
    const compound call =
        nfs.make({putfh(prepared.folder), create_link(replayed_link_name, some_link_text(501))}, client::caching::yes);
    const words created = results{first, call.ask_reduced(first)}.after(op::putfh).after(op::create).rest();
    first.close();

    probe second{on.server};
    results again{second, call.ask_reduced(second, {}, {100, 3})};
    second.expect(again.after(op::putfh).after(op::create).rest() == created, "the results of the first call");
}

enum class framing : std::uint8_t { plain, write_chunk, reply_chunk };

/// The two connections' chunks have other segments, so that no header of the first suits the second.
void expect_replay(const subject& on, framing original, framing replay) {
    const files& prepared = on.nfs41();
    const auto expect_reply = [&](probe& link, const compound& call, framing form,
                                  const std::vector<std::uint32_t>& sizes) {
        wire_header chunks;
        if (form == framing::write_chunk) { chunks.writes = {link.sink(sizes)}; }
        if (form == framing::reply_chunk) { chunks.reply = link.sink(sizes); }
        const answer reply = link.ask(chunks, call.whole());
        results got{link, reply};
        link.expect(reply.header.reply.has_value() == chunks.reply.has_value(),
                    "a Reply chunk only if this call has one");
        if (chunks.reply) { expect_reply_echo(link, reply, *chunks.reply); }
        const std::vector<echoed_chunk> rooms = echoes_of(link, reply, chunks.writes);
        expect_read(got.after(op::putfh), prepared, 0, replayed_bytes, rooms.empty() ? echoed_chunk{} : rooms[0]);
        expect_size_last(got, prepared.data.size());
    };
    probe first{on.server};
    client nfs{first, prepared.caller};
    require_cache(nfs);
    const compound call =
        nfs.make({putfh(prepared.read), read(0, replayed_bytes), getattr({size_attribute})}, client::caching::yes);
    expect_reply(first, call, original, {2000});
    first.close();
    probe second{on.server};
    expect_reply(second, call, replay, {101, 2000});
}

void replayed_read(const subject& on) { expect_replay(on, framing::plain, framing::plain); }

/// A cache that loses the data, as NFS-Ganesha 4.3's does on any transport, leaves nothing to frame.
void require_replayed_read(const subject& on) {
    try {
        replayed_read(on);
    } catch (const mismatch&) { throw skipped{"it needs a server that passes nfs4-replay-data"}; }
}

void replay_into_write_chunk(const subject& on) {
    require_replayed_read(on);
    expect_replay(on, framing::write_chunk, framing::write_chunk);
    expect_replay(on, framing::plain, framing::write_chunk);
}

void replay_into_reply_chunk(const subject& on) {
    require_replayed_read(on);
    expect_replay(on, framing::reply_chunk, framing::reply_chunk);
    expect_replay(on, framing::write_chunk, framing::reply_chunk);
}

void replay_inline(const subject& on) {
    require_replayed_read(on);
    expect_replay(on, framing::write_chunk, framing::plain);
    expect_replay(on, framing::reply_chunk, framing::plain);
}

}  // namespace

std::vector<check> session_checks() {
    return {
        {"nfs4-session-sizes", must, "5661 18.36.3", "no size of a session is raised, below or above the thresholds",
         sizes_not_raised},
        {"nfs4-session-call", must, "5661 18.36.3",
         "a call in chunks may just fill ca_maxrequestsize, which leaves out the transport header", largest_request},
        {"nfs4-session-reply", must, "8267 6.2.2", "a Reply chunk of ca_maxresponsesize holds any reply",
         largest_response},
        {"nfs4-replay-once", must, "5661 2.10.6.2", "a call that comes again in new Read chunks does not run again",
         replayed_change},
        {"nfs4-replay-data", must, "5661 2.10.6.4", "a slot's replay on a new connection has the data of a cached READ",
         replayed_read},
        {"nfs4-replay-write", must, "8267 6.4.1", "a slot's replay puts a READ's data in the new Write chunk",
         replay_into_write_chunk},
        {"nfs4-replay-reply", must, "8166 4.3.3", "a slot's replay has the new Reply chunk", replay_into_reply_chunk},
        {"nfs4-replay-inline", must, "8267 6.4.1", "a slot's replay is whole and inline if the new call has no chunk",
         replay_inline},
    };
}

}  // namespace conform::nfs4
