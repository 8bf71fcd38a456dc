#include "transport/gss/verification.hpp"

#include "transport/rpc/mailbox.hpp"

namespace rpcrdma::detail::gss {
namespace {

verdict deny(request& call, auth_status why) {
    call.deny(why);
    return why == auth_status::gss_context_problem ? verdict::context_ended : verdict::answered;
}

verdict discard(request& call) noexcept {
    std::unique_ptr<incoming_call> unanswered = request_access::take(std::move(call));
    unanswered->dropped = errc::call_discarded;
    mailbox::return_call(std::move(unanswered));
    return verdict::answered;
}

}  // namespace

/// Only an accepted reply has a verifier, and only results are wrapped (RFC 2203, section 5.3.3.2).
void verified_call::seal(incoming_call& call) {
    const xdr::buffer& bare = call.reply.finish();
    const xdr::bytes& head = bare.pieces().front();
    if (reply_status{word_at(head.data(), 2)} != reply_status::accepted) { return; }
    const std::size_t header_bytes = plain_reply_header_bytes + xdr::padded(word_at(head.data(), 4));
    const accept_status status{word_at(head.data(), header_bytes / xdr::word_bytes - 1)};
    const xdr::buffer body = body_of(bare, header_bytes);

    call.reply.reset();
    call.reply_verifier = sign_number(*context_->keys, call_.sequence, call.reply);
    encode_accepted(call.reply, call.header.xid, call.reply_verifier, status);
    if (status == accept_status::success) {
        protect(*context_->keys, call_, body, mailbox::of(call).memory(), call.reply);
    } else {
        call.reply.put_encoded(body);
    }
}

std::optional<credential> claim_of(request& call) {
    std::optional<credential> claimed = decode_credential(call.credential());
    if (!claimed || claimed->procedure > control::destroy ||
        (claimed->procedure != control::data && call.procedure() != 0)) {
        call.deny(auth_status::bad_credential);
        return std::nullopt;
    }
    if (claimed->version != version) {
        call.deny(creates_context(*claimed) ? auth_status::rejected_credential : auth_status::bad_credential);
        return std::nullopt;
    }
    return claimed;
}

/// RFC 2203, sections 5.3.3.1, 5.3.3.3 and 5.3.3.4.
verdict verify(request& call, const credential& claimed, const std::shared_ptr<established_context>& context) {
    incoming_call& arrived = request_access::peek(call);
    const call_header& header = arrived.header;
    const mailbox& box = mailbox::of(arrived);
    const std::optional<security> level = level_of(claimed.protection);
    if (!level) { return deny(call, auth_status::bad_credential); }
    if (!context || header.verifier.flavor != auth_flavor::rpcsec_gss ||
        !context->keys->verify(signed_part(header.xid, header.target, header.credential).span(),
                               header.verifier.body.span())) {
        return deny(call, auth_status::gss_credential_problem);
    }
    if (claimed.sequence >= max_sequence || box.now() >= context->expiry) {
        return deny(call, auth_status::gss_context_problem);
    }
    if (!context->admit(claimed.sequence, box.now())) { return discard(call); }

    arrived.sealer = std::make_unique<verified_call>(context, claimed, *level);
    if (claimed.procedure == control::destroy) {
        call.reply();
        return verdict::context_ended;
    }
    if (unprotect(*context->keys, claimed, arrived.message, box.memory())) { return verdict::sound; }
    call.fail(errc::garbage_arguments);
    return verdict::answered;
}

void dispatch(request call, bool is_strong_enough, const service_table& services) {
    if (call.procedure() != 0 && !is_strong_enough) { return call.deny(auth_status::too_weak); }
    if (const request_handler* const handler = services.find(call.program(), call.version())) {
        return (*handler)(std::move(call));
    }
    if (const std::optional<version_range> served = services.versions_of(call.program())) { return call.fail(*served); }
    call.fail(errc::program_unavailable);
}

}  // namespace rpcrdma::detail::gss
