/// What a client makes of a new connection: of its private data, and of the calls that the last one lost.

#include "trials.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

/// The intake of each call judges its size.
void announce_no_record(responder& server, const criterion& asked, blob private_data) {
    server.announce({.private_data = std::move(private_data), .threshold_check = &asked});
    server.serve_until([&] { return server.findings().is_decided(asked); });
}

/// Holds work that suits, and ends all connections.
call lose_call(responder& server, const call_filter& suits) {
    call lost =
        server.await([&](const call& each) { return each.is_work() && each.link->replies() > 0 && suits(each); });
    server.disconnect();
    return lost;
}

/// A credential may be made anew for each attempt, so the comparison starts after the verifier.
blob arguments_of(const call& made) {
    constexpr std::size_t words_before_credential = 6;
    payload_reader message{made.message};
    message.skip_words(words_before_credential);
    for (int auth = 0; auth < 2; ++auth) {
        message.skip_words(1);
        message.opaque();
    }
    const auto arguments = std::span{made.message}.last(message.unread_bytes());
    return {arguments.begin(), arguments.end()};
}

}  // namespace

std::optional<call> await_resend(responder& server, const call& lost) {
    // As many as the work has under way at once.
    std::size_t calls_left = nfs_tree::file_bytes / nfs_tree::transfer_bytes;
    call last = server.await([&](const call& each) { return each.header.xid == lost.header.xid || --calls_left == 0; });
    if (last.header.xid == lost.header.xid) { return last; }
    server.answer(last);
    return std::nullopt;
}

void announce_nothing(responder& server, const criterion& asked) { announce_no_record(server, asked, {}); }

void announce_foreign_data(responder& server, const criterion& asked) {
    // Whoever skips the format identifier finds thresholds of 8 KiB.
    announce_no_record(server, asked, to_bytes({0x12345678, to_words(private_data(8, 8)).back()}));
}

void resend_chunked_call(responder& server, const criterion& asked) {
    const call lost = lose_call(server, [](const call& each) { return !each.header.reads.empty(); });
    const std::optional<call> again = await_resend(server, lost);
    if (!again) { return; }
    if (again->message.empty()) {
        return again->link->fail(asked, "a Read chunk that can be read", "the RDMA Read ended the connection");
    }
    const bool is_same = again->is_work() && again->program == lost.program && again->procedure == lost.procedure &&
                         arguments_of(*again) == arguments_of(lost);
    again->link->expect(asked, is_same, "the procedure and the arguments that this XID had before");
    server.answer(*again);
}

void resend_under_lower_threshold(responder& server, const criterion& asked) {
    const announcement lower = announcement::of(responder::usual_threshold_kib, responder::usual_threshold_kib);
    server.announce(announcement::of(responder::usual_threshold_kib, 2 * responder::usual_threshold_kib));
    const call lost = lose_call(server, [&](const call& each) { return each.inline_bytes > lower.receive_bytes; });
    server.announce(lower);
    const std::optional<call> again = await_resend(server, lost);
    if (!again) { return; }
    again->link->expect(asked, again->inline_bytes <= lower.receive_bytes,
                        fmt::format("a Send of at most {} bytes", lower.receive_bytes));
    server.answer(*again);
}

}  // namespace conform::clients
