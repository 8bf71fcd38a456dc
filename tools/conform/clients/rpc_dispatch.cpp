#include "rpc_dispatch.hpp"

#include "ping_program.hpp"

namespace conform::clients {
namespace {

constexpr std::uint32_t rpc_call = 0, rpc_reply = 1, rpc_version = 2;
constexpr std::uint32_t accepted = 0, denied = 1;
constexpr std::uint32_t success = 0, program_unavailable = 1, version_mismatch = 2, procedure_unavailable = 3,
                        garbage_arguments = 4;
constexpr std::uint32_t rpc_mismatch = 0, auth_error = 1, auth_sys = 1, auth_bad_credential = 1;

/// Drops what the reply had, and starts it anew.
void start_reply(call& made, const words& body) {
    made.reply = {};
    made.reply.put(to_words(std::span{made.message}.first(4)) + words{rpc_reply} + body);
}

void accept(call& made, const words& status) { start_reply(made, words{accepted, 0, 0} + status); }

/// Returns whether it got as far as a procedure.
bool run(call& made, payload_reader& message, nfs_tree& tree) {
    message.skip_words(1);
    if (message.word() != rpc_call || message.word() != rpc_version) {
        start_reply(made, {denied, rpc_mismatch, rpc_version, rpc_version});
        return false;
    }
    made.program = message.word();
    const std::uint32_t version = message.word();
    made.procedure = message.word();
    const std::uint32_t flavor = message.word();
    message.opaque();
    message.skip_words(1);
    message.opaque();

    // That is how a client of ping learns that the checks are over.
    const bool is_served = made.program == nfs_program || (made.program == ping_program && !tree.shows_done());
    const std::uint32_t served = made.program == nfs_program ? nfs_version : ping_version;
    if (flavor > auth_sys) {
        start_reply(made, {denied, auth_error, auth_bad_credential});
    } else if (!is_served) {
        accept(made, {program_unavailable});
    } else if (version != served) {
        accept(made, {version_mismatch, served, served});
    } else {
        accept(made, {success});
        if (made.program == nfs_program ? tree.run(made, message) : run_ping(made, message)) { return true; }
        accept(made, {procedure_unavailable});
    }
    return false;
}

}  // namespace

parsed_arguments dispatch(call& made, nfs_tree& tree) {
    payload_reader message{made.message};
    try {
        const bool are_known = run(made, message, tree);
        return {.are_known = are_known, .items = message.items(), .unread_bytes = message.unread_bytes()};
    } catch (const std::out_of_range&) {
        made.kind = call_kind::steering;
        accept(made, {garbage_arguments});
        return {.are_known = true, .are_garbage = true, .items = message.items()};
    }
}

}  // namespace conform::clients
