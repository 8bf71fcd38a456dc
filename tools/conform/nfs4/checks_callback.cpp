/// Callbacks on a session's backchannel (RFC 8167, and RFC 8267, section 6.5.2). The one that a client can bring about
/// is CB_RECALL: it takes a delegation, and a second client removes the file.

#include "callback.hpp"
#include "checks.hpp"

#include <fmt/core.h>

namespace conform::nfs4 {
namespace {

using enum strength;

/// A ca_maxrequestsize within the threshold tells the server to use Short messages alone.
session_terms short_callbacks(const probe& link) {
    const std::uint32_t call_bytes = std::min(4096U, link.their_send_bytes()) - plain_header_bytes;
    const std::uint32_t reply_bytes = std::min(4096U, link.their_receive_bytes()) - plain_header_bytes;
    return {.flags = session_terms::with_backchannel, .back = {call_bytes, reply_bytes, 0, 2}};
}

client with_backchannel(probe& link, const files& prepared) {
    client nfs{link, prepared.caller, short_callbacks(link)};
    if ((nfs.granted().flags & session_terms::with_backchannel) == 0) {
        throw skipped{"the server has no backchannel"};
    }
    nfs.finish_reclaiming();
    return nfs;
}

struct delegated_file {
    std::string_view name;
    blob handle;
    opened state;
};

delegated_file take_delegation(client& nfs, const files& prepared, std::string_view name) {
    const opened state =
        nfs.run_on(prepared.folder, open(nfs.id(), name, share::read_with_delegation, 0600)).take_open();
    if (state.delegation.empty()) { throw skipped{"the server grants no delegation, so it has nothing to recall"}; }
    return {name, nfs.find(prepared.folder, name), state};
}

void expect_short_call(const probe& link, const answer& callback, const channel& back) {
    link.expect(is_callback(callback) && callback.whole[0] == callback.rpc[0],
                "an RPC call, and that call's XID in the header");
    link.expect(callback.whole[3] == rdma_msg && part(callback.whole, 4, 3) == words{0, 0, 0},
                "RDMA_MSG with three empty lists");
    link.expect(callback.whole[2] > 0, "a request for credits");
    link.expect(4 * callback.rpc.size() <= back.max_request_bytes,
                fmt::format("a call within the ca_maxrequestsize of {}", back.max_request_bytes));
}

recall await_recall(probe& link, const client& nfs) {
    for (int callbacks = 0; callbacks < max_stray_callbacks; ++callbacks) {
        const answer callback = link.receive();
        expect_short_call(link, callback, nfs.granted().back);
        if (const auto recalled = answer_callback(link, callback)) { return *recalled; }
    }
    link.fail("CB_RECALL among the callbacks");
}

/// Returns the sequence ID of the callback.
std::uint32_t expect_recall(probe& link, client& nfs, const files& prepared, const delegated_file& file) {
    identity other = prepared.caller;
    other.owner += "-rival";
    probe rival_link{link.server()};
    client rival{rival_link, other};
    rival.finish_reclaiming();
    // The server may hold this reply until the delegation is back.
    rival_link.send({}, rival.make({putfh(prepared.folder), remove(file.name)}).whole());

    const recall recalled = await_recall(link, nfs);
    link.expect(recalled.session_id == nfs.session_id() && part(recalled.stateid, 1) == part(file.state.delegation, 1),
                "CB_RECALL of that delegation, in this session");
    // The file may be gone as soon as the delegation is, so that goes last.
    nfs.run_on(file.handle, {op::close, words{0} + file.state.stateid}).after(op::close);
    nfs.run_on(file.handle, {op::delegreturn, file.state.delegation}).after(op::delegreturn);
    rival_link.receive();
    rival.leave();
    return recalled.sequence_id;
}

/// The backchannel has one slot, so the second callback shows that the reply to the first was taken.
void two_recalls(const subject& on) {
    const files& prepared = on.nfs41();
    probe link{on.server};
    client nfs = with_backchannel(link, prepared);
    const std::uint32_t first = expect_recall(link, nfs, prepared, take_delegation(nfs, prepared, recalled_names[0]));
    const std::uint32_t second = expect_recall(link, nfs, prepared, take_delegation(nfs, prepared, recalled_names[1]));
    link.expect(second > first, "a later sequence ID in the second callback",
                fmt::format("{} and then {}", first, second));
}

void after_reconnect(const subject& on) {
    const files& prepared = on.nfs41();
    probe first{on.server};
    client nfs = with_backchannel(first, prepared);
    const delegated_file file = take_delegation(nfs, prepared, recalled_names[2]);
    first.close();

    probe second{on.server};
    nfs.move_to(second);
    second.expect(nfs.bind_backchannel(), "BIND_CONN_TO_SESSION to grant the backchannel");
    expect_recall(second, nfs, prepared, file);
}

}  // namespace

std::vector<check> callback_checks() {
    return {
        {"nfs4-callback", must, "8267 6.5.2",
         "CB_RECALL is a Short message on the session's connection, and its reply is taken", two_recalls},
        {"nfs4-callback-rebind", must, "8167 5.4", "after a reconnect, callbacks use the connection that is bound anew",
         after_reconnect},
    };
}

}  // namespace conform::nfs4
