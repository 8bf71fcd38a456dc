#include "callback.hpp"

#include "client.hpp"

namespace conform::nfs4 {
namespace {

constexpr std::uint32_t cb_recall = 4;
constexpr std::uint32_t cb_sequence = 11;

/// Returns the procedure.
std::uint32_t take_call_header(reader& call) {
    const words fixed = call.take(6);
    call.link().expect(fixed[2] == 2 && fixed[3] == callback_program,
                       "a call to the program that CREATE_SESSION named");
    call.take_auth();
    call.take_auth();
    return fixed[5];
}

void skip_referring_calls(reader& call) {
    for (std::uint32_t lists = call.take_word(); lists > 0; --lists) {
        call.take(session_id_words);
        call.take(2 * std::size_t{call.take_word()});
    }
}

}  // namespace

bool is_callback(const answer& message) { return part(message.rpc, 1, 1) == words{0}; }

std::optional<recall> answer_callback(probe& link, const answer& callback) {
    const auto reply = [&](const words& results) {
        link.send({.credits = 1}, words{callback.rpc[0], 1, 0, 0, 0, 0} + results);
    };
    reader call{link, callback.rpc};
    if (take_call_header(call) == 0) {
        reply({});
        return std::nullopt;
    }
    call.take_opaque();  // The tag.
    call.take(2);        // The minor version, and NFSv4.0's callback_ident.
    const std::uint32_t count = call.take_word();
    link.expect(count > 0 && call.take_word() == cb_sequence, "a CB_COMPOUND that starts with CB_SEQUENCE");
    const words session_id = call.take(session_id_words);
    const std::uint32_t sequence_id = call.take_word();
    const std::uint32_t slot = call.take(3)[0];
    skip_referring_calls(call);

    const words sequenced = words{cb_sequence, 0} + session_id + words{sequence_id, slot, 0, 0};
    if (count == 1) {
        reply(words{0} + text("") + words{1} + sequenced);
        return std::nullopt;
    }
    const std::uint32_t code = call.take_word();
    const auto outcome = static_cast<std::uint32_t>(code == cb_recall ? status::ok : status::notsupp);
    const words stateid = call.take(code == cb_recall ? stateid_words : 0);
    reply(words{outcome} + text("") + words{2} + sequenced + words{code, outcome});
    return code == cb_recall ? std::optional{recall{session_id, sequence_id, stateid}} : std::nullopt;
}

}  // namespace conform::nfs4
