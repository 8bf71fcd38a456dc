/// Calls from the server to the client (RFC 8167), which PING_CALLBACK asks for.

#include "check.hpp"
#include "tools/rpcping/ping_program.hpp"

namespace conform {
namespace {

using enum strength;

void unasked(const subject& on) { probe{on.server}.expect_nothing_but_service(); }

/// Returns the XID of the call that asks.
std::uint32_t ask_for_callbacks(const subject& on, probe& link, std::uint32_t count) {
    const words call = on.ping().call(link, rpcping::ping::callback.number) + words{count};
    if (link.first_answer().whole[2] < 2) { throw skipped{"it needs two credits"}; }
    link.send({}, call);
    return call[0];
}

answer receive_callback(probe& link) {
    answer got = link.receive();
    link.expect(got.whole[3] == rdma_msg && part(got.rpc, 0, 3) == words{got.whole[0], 0, 2},
                "RDMA_MSG with an RPC call, and that call's XID in the header");
    return got;
}

void reply_to(probe& link, const answer& callback, std::uint32_t grant) {
    link.send({.credits = grant}, words{callback.whole[0], 1, 0, 0, 0, 0});
}

void expect_count(probe& link, std::uint32_t xid, std::uint32_t count) {
    const answer got = link.receive();
    link.expect(got.whole[0] == xid && got.results() == words{count}, "a reply that counts each callback as answered");
}

void form(const subject& on) {
    probe link{on.server};
    const std::uint32_t xid = ask_for_callbacks(on, link, 1);
    const answer callback = receive_callback(link);
    link.expect(callback.whole[2] > 0 && callback.bytes <= 4096,
                "a request for credits, and a size within the threshold");
    reply_to(link, callback, 1);
    expect_count(link, xid, 1);
}

void keeps_credits(const subject& on) {
    probe link{on.server};
    const std::uint32_t xid = ask_for_callbacks(on, link, 3);
    for (int count = 0; count < 3; ++count) {
        const answer callback = receive_callback(link);
        link.expect_nothing_but_service();
        reply_to(link, callback, 1);
    }
    expect_count(link, xid, 3);
}

void xid_both_ways(const subject& on) {
    probe link{on.server};
    const std::uint32_t xid = ask_for_callbacks(on, link, 1);
    const answer callback = receive_callback(link);
    if (callback.whole[0] != xid) {
        const answer got = link.ask({}, words{callback.whole[0]} + part(link.null_call(), 1));
        link.expect(got.whole[0] == callback.whole[0] && got.is_success(),
                    "a reply to the call that has the XID of the callback");
    }
    reply_to(link, callback, 1);
    expect_count(link, xid, 1);
}

}  // namespace

std::vector<check> backchannel_checks() {
    return {
        {"back-unasked", must, "8167 6", "nothing is sent to a client that has not asked", unasked},
        {"back-form", must, "8167 5.1", "a callback has the same header, and its reply is taken", form},
        {"back-credits", must, "8167 4.1", "callbacks keep to their own grant, and forward calls to theirs",
         keeps_credits},
        {"back-same-xid", must, "8167 2.4.1", "one XID may be in flight in both directions", xid_both_ways},
    };
}

}  // namespace conform
