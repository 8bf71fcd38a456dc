/// Uses a chunk again after its call has ended. A client that has fenced it loses the connection to that.

#include "trials.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

enum class chunk_kind : std::uint8_t { read, write, reply };

std::optional<wire_segment> first_segment(const call& made, chunk_kind kind) {
    std::optional<wire_segment> first;
    if (kind == chunk_kind::read && !made.header.reads.empty()) { first = made.header.reads.front().second; }
    if (kind == chunk_kind::write && made.has_write_chunk()) { first = made.header.writes.front().front(); }
    if (kind == chunk_kind::reply && made.has_reply_chunk()) { first = made.header.reply->front(); }
    return first && first->length > 0 ? first : std::nullopt;
}

/// A client may give the same rkey and memory to a later call, and then they are rightly alive.
bool offers(const call& later, const wire_segment& old) {
    return std::ranges::any_of(later.segments(), [&](const wire_segment& each) {
        return each.handle == old.handle && old.offset - each.offset < each.length;
    });
}

struct stale_segment {
    wire_segment segment;
    /// The only call in flight. The client has sent it after it had all earlier replies.
    call held;
};

/// Finds the newest segment of an ended call that the call in flight does not offer again. `answered` had the only
/// credit. Returns nothing if the connection ends first.
std::optional<stale_segment> await_stale_segment(responder& server, const call& answered, chunk_kind kind) {
    wire_chunk ended{first_segment(answered, kind).value()};
    for (bool was_sole = true;;) {
        std::optional<call> next = server.await_on(*answered.link, any_call);
        if (!next) { return std::nullopt; }
        const bool is_sole = next->link->credits() == 1;
        const bool follows_all_replies = std::exchange(was_sole, is_sole) && is_sole;
        const auto stale =
            std::find_if(ended.rbegin(), ended.rend(), [&](const wire_segment& old) { return !offers(*next, old); });
        if (follows_all_replies && stale != ended.rend()) { return stale_segment{*stale, std::move(*next)}; }

        if (const auto offered = first_segment(*next, kind)) { ended.push_back(*offered); }
        // A client that keeps its buffers registered uses one of them again and again, until it has several calls.
        send_reply(*next, follows_all_replies ? responder::usual_grant : 1);
    }
}

/// Touches one byte of a chunk whose call has ended. Returns false if the connection ends before that.
bool reuse(responder& server, const criterion& asked, const call& answered, chunk_kind kind) {
    connection& link = *answered.link;
    const std::optional<stale_segment> stale = await_stale_segment(server, answered, kind);
    // The client may have sent the held call before its invalidation was complete.
    if (!stale || link.wait_for_end(server.place().grace())) { return false; }

    if (kind == chunk_kind::read) {
        link.read(stale->segment.cut(1));
    } else {
        link.write(blob(1), stale->segment);
    }
    // The held call keeps the client from closing because its work is done.
    if (link.wait_for_end(server.place().grace())) {
        link.pass(asked);
        return true;
    }
    // The client gets a later Send only if its device has let the access through.
    server.answer(stale->held);
    if (link.wait_for_message(server.place().timeout)) {
        link.fail(asked, "a remote access error, which ends the connection",
                  fmt::format("an RDMA {} with the rkey {:08x} of a call that had ended succeeded",
                              kind == chunk_kind::read ? "Read" : "Write", stale->segment.handle));
    }
    return true;
}

call await_chunk(responder& server, chunk_kind kind) {
    return server.await_sole([kind](const call& each) { return first_segment(each, kind).has_value(); });
}

void reuse_after_reply(responder& server, const criterion& asked, chunk_kind kind) {
    const call sole = await_chunk(server, kind);
    server.answer(sole);
    reuse(server, asked, sole, kind);
}

}  // namespace

void reuse_read_chunk(responder& server, const criterion& asked) { reuse_after_reply(server, asked, chunk_kind::read); }

void reuse_write_chunk(responder& server, const criterion& asked) {
    reuse_after_reply(server, asked, chunk_kind::write);
}

void reuse_reply_chunk(responder& server, const criterion& asked) {
    reuse_after_reply(server, asked, chunk_kind::reply);
}

void reuse_chunk_after_error(responder& server, const criterion& asked) {
    const call sole = await_chunk(server, chunk_kind::write);
    connection& link = *sole.link;
    link.send_answer(error_message(sole.header.xid, 1, 1, err_chunk));
    if (!link.wait_for_message(server.place().stall()) && !link.has_ended()) {
        link.close();
        throw no_occasion{};  // The error has not ended the call, which is for error-chunk to report.
    }
    // To close the connection is a fence too (RFC 8166, section 4.5.4), but shows nothing of a client that stays.
    if (!reuse(server, asked, sole, chunk_kind::write)) { throw no_occasion{}; }
}

}  // namespace conform::clients
