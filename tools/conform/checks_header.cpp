/// The transport header, and what a server does with one that is wrong.

#include "check.hpp"

namespace conform {
namespace {

using enum strength;

void plain_reply(const subject& on) {
    probe link{on.server};
    const words call = link.null_call();
    const answer got = link.ask({}, call);
    link.expect(got.whole[0] == call[0] && got.whole[3] == rdma_msg && part(got.whole, 4, 3) == words{0, 0, 0},
                "RDMA_MSG with the call's XID and three empty lists");
    link.expect(got.is_success() && got.results().empty(), "an RPC reply right after the header, and nothing else");
}

void same_xid(const subject& on) {
    probe link{on.server};
    for (const std::uint32_t xid : {0U, 0x80000000U, 0xffffffffU}) {
        const answer got = link.ask({}, words{xid} + part(link.null_call(), 1));
        link.expect(got.whole[0] == xid && part(got.rpc, 0, 1) == words{xid}, "the call's XID in both places");
    }
}

/// Sends a NULL call whose header has been spoilt, and returns the answer.
answer ask_spoilt(probe& link, const std::function<void(words&)>& spoil, std::uint32_t code) {
    const words call = link.null_call();
    words message = wire_header{.xid = call[0]}.encoded() + call;
    spoil(message);
    link.send(message);
    answer got = link.receive();
    link.expect(got.is_error(code) && got.whole[0] == message[0],
                code == err_vers ? "ERR_VERS with the header's XID" : "ERR_CHUNK with the header's XID");
    return got;
}

void expect_chunk_error(const subject& on, const std::function<void(words&)>& spoil) {
    probe link{on.server};
    const answer got = ask_spoilt(link, spoil, err_chunk);
    link.expect(got.whole.size() == 5 && got.whole[1] == 1, "an error of version 1 and 20 bytes");
}

constexpr std::uint32_t strange_version = 77;

void wrong_version(const subject& on) {
    probe link{on.server};
    const answer got = ask_spoilt(link, [](words& message) { message[1] = strange_version; }, err_vers);
    link.expect(got.whole.size() == 7 && got.whole[5] == 1 && got.whole[6] >= 1,
                "a range of versions that starts at 1");
}

void error_version(const subject& on) {
    probe link{on.server};
    const answer got = ask_spoilt(link, [](words& message) { message[1] = strange_version; }, err_vers);
    link.expect(got.whole[1] == strange_version, "the version of the call");
}

void error_grant(const subject& on) {
    probe link{on.server};
    link.expect(ask_spoilt(link, [](words& message) { message[3] = 99; }, err_chunk).whole[2] > 0, "a grant above 0");
}

void unknown_type(const subject& on) {
    expect_chunk_error(on, [](words& message) { message[3] = 99; });
}

void padded_message(const subject& on) {
    expect_chunk_error(on, [](words& message) {
        message[3] = rdma_msgp;
        message.insert(message.begin() + 4, {4, 1024});
    });
}

void lists_cut_short(const subject& on) {
    expect_chunk_error(on, [](words& message) { message = part(message, 0, 4) + words{1, 0, 1}; });
    expect_chunk_error(on, [](words& message) { message = part(message, 0, 4) + words{0, 1, 2, 1, 4, 0, 0}; });
    expect_chunk_error(on, [](words& message) { message = part(message, 0, 4) + words{0, 0, 1}; });
}

void huge_count(const subject& on) {
    for (const std::uint32_t count : {0x10000000U, 0xffffffffU}) {
        expect_chunk_error(on,
                           [&](words& message) { message = part(message, 0, 5) + words{1, count} + part(message, 5); });
    }
}

void empty_nomsg(const subject& on) {
    expect_chunk_error(on, [](words& message) { message = part(message, 0, 3) + words{rdma_nomsg, 0, 0, 0}; });
}

void xids_differ(const subject& on) {
    expect_chunk_error(on, [](words& message) { message[0] ^= 0x40000000U; });
}

void expect_ignored(const subject& on, const std::function<words(std::uint32_t xid)>& message) {
    probe link{on.server};
    if (link.first_answer().whole[2] < 2) { throw skipped{"it needs two credits"}; }
    link.send(message(on.server.next_xid++));
    link.expect_nothing_but_service();
}

void too_short(const subject& on) {
    for (const std::size_t length : {1U, 4U, 6U}) {
        expect_ignored(on, [&](std::uint32_t xid) { return part(wire_header{.xid = xid}.encoded(), 0, length); });
    }
}

void done(const subject& on) {
    expect_ignored(on, [](std::uint32_t xid) { return wire_header{.xid = xid, .type = rdma_done}.encoded(); });
}

void error_from_client(const subject& on) {
    expect_ignored(on, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_error, err_vers, 1, 1}; });
    expect_ignored(on, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_error, err_chunk}; });
}

void garbage(const subject& on) {
    probe link{on.server};
    const words call = on.data().fetch(link, 4);
    const answer got = link.ask({}, part(call, 0, call.size() - 2));
    link.expect(got.status() == garbage_args || on.data().is_bad_xdr(got.results()), "GARBAGE_ARGS, or NFS4ERR_BADXDR");
}

void unknown_program(const subject& on) {
    probe link{on.server};
    words call = link.null_call();
    call[3] = 0x3fffffff;
    link.expect(link.ask({}, call).status() == 1U, "PROG_UNAVAIL");
    link.expect_nothing_but_service();
}

}  // namespace

std::vector<check> header_checks() {
    return {
        {"header-plain", must, "8166 4.2", "a short reply is a 28-byte header and the RPC message", plain_reply},
        {"header-xid", must, "8166 4.2.1", "the header has the XID of the RPC message", same_xid},
        {"error-vers", must, "8166 4.5.1", "an unknown version gets ERR_VERS with the supported range", wrong_version},
        {"error-vers-echo", must, "8166 4.5", "an error has the version of its call", error_version},
        {"error-grant", must, "8166 3.3.1", "an error grants a credit too", error_grant},
        {"error-type", must, "8166 4.5.2", "an unknown type gets ERR_CHUNK", unknown_type},
        {"error-msgp", should, "8166 4.6.1", "RDMA_MSGP gets ERR_CHUNK", padded_message},
        {"error-cut-lists", must, "8166 4.5.2", "lists that are cut short get ERR_CHUNK", lists_cut_short},
        {"error-count", must, "8166 4.5.2", "a segment count beyond the message gets ERR_CHUNK", huge_count},
        {"error-nomsg", must, "8166 4.5.2", "RDMA_NOMSG with no chunk gets ERR_CHUNK", empty_nomsg},
        {"error-xids", should, "8166 4.5.2", "a call whose two XIDs differ gets ERR_CHUNK", xids_differ},
        {"error-garbage", should, "8166 4.5.2", "arguments that do not decode get GARBAGE_ARGS", garbage},
        {"drop-short", must, "8166 4.5", "a message under 28 bytes gets no answer", too_short},
        {"drop-done", must, "8166 4.6.2", "RDMA_DONE gets no answer", done},
        {"drop-error", must, "8166 4.2.4", "RDMA_ERROR gets no answer", error_from_client},
        {"other-program", must, "8267 5.2", "programs share a connection, and an unknown one is refused",
         unknown_program},
    };
}

}  // namespace conform
