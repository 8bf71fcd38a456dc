/// Messages that must end a call, and messages that must not. The call has its connection's only credit, so its end
/// shows as the next call.

#include "trials.hpp"

namespace conform::clients {
namespace {

void send_error(responder& server, const criterion& asked, std::uint32_t code) {
    constexpr std::uint32_t only_version = 2;
    const call sole = server.await_sole(any_call);
    connection& link = *sole.link;
    link.send_answer(error_message(sole.header.xid, 1, 1, code, only_version));
    if (!link.wait_for_message(server.place().stall()) && !link.has_ended()) {
        link.fail(asked, "the next call, or the end of the connection", "neither, as if the call were still in flight");
        return link.close();
    }
    const std::optional<call> again = await_resend(server, sole);
    link.expect(asked, !again, "no further call with that XID", "the call came again");
    if (again) { server.answer(*again); }
}

/// Sends what `noise` makes of a call's XID, and later the reply.
void send_noise(responder& server, const criterion& asked, const std::function<words(std::uint32_t)>& noise) {
    const call sole = server.await_sole([](const call& each) { return each.kind == call_kind::data; });
    connection& link = *sole.link;
    link.send_noise(to_bytes(noise(sole.header.xid)));
    if (link.wait_for_message(server.place().grace()) || link.has_ended()) {
        link.fail(asked, "no effect: the call stays in flight",
                  link.has_ended() ? "the connection ended" : "the next call, so the message has ended this one");
        return link.close();  // The two sides no longer agree on what is in flight.
    }
    // The quiet counts only if a call was waiting for the credit.
    server.answer(sole);
    if (link.wait_for_message(server.place().silence())) { link.pass(asked); }
}

/// An RPC reply of SYSTEM_ERR, which ends the call of a client that takes it, and needs no chunk.
words rpc_failure(std::uint32_t xid) { return {xid, 1, 0, 0, 0, 5}; }

}  // namespace

void send_err_vers(responder& server, const criterion& asked) { send_error(server, asked, err_vers); }

void send_err_chunk(responder& server, const criterion& asked) { send_error(server, asked, err_chunk); }

void send_short_message(responder& server, const criterion& asked) {
    send_noise(server, asked, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_msg, 0, 0}; });
}

void send_other_version(responder& server, const criterion& asked) {
    send_noise(server, asked,
               [](std::uint32_t xid) { return words{xid, 99, 1, rdma_msg, 0, 0, 0} + rpc_failure(xid); });
}

void send_cut_lists(responder& server, const criterion& asked) {
    // A Write chunk of one segment, of which the offset is missing.
    send_noise(server, asked, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_msg, 0, 1, 1, 0, 0}; });
}

void send_unknown_error(responder& server, const criterion& asked) {
    send_noise(server, asked, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_error, 99, 0, 0}; });
}

void send_rdma_msgp(responder& server, const criterion& asked) {
    send_noise(server, asked,
               [](std::uint32_t xid) { return words{xid, 1, 1, rdma_msgp, 0, 0, 0, 0, 0} + rpc_failure(xid); });
}

void send_rdma_done(responder& server, const criterion& asked) {
    // The zeros keep it from being discarded for its length.
    send_noise(server, asked, [](std::uint32_t xid) { return words{xid, 1, 1, rdma_done, 0, 0, 0}; });
}

}  // namespace conform::clients
