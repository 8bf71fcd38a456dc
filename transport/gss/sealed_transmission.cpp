#include "transport/gss/sealed_transmission.hpp"

namespace rpcrdma::detail::gss {
namespace {

/// Whether the reply that ends a call like this has a verifier. A server may fail before it knows the context.
bool is_signed(std::error_code outcome) noexcept {
    return !outcome || outcome == errc::program_unavailable || outcome == errc::version_unavailable ||
           outcome == errc::procedure_unavailable || outcome == errc::garbage_arguments;
}

}  // namespace

void sealed_transmission::encode(std::uint32_t xid, const call_target& target, const xdr::buffer& arguments,
                                 xdr::encoder& out) const {
    const opaque_auth encoded = gss::encode(credential_);
    const std::optional<xdr::bytes> signature = keys_->sign(signed_part(xid, target, encoded).span());
    if (!signature) { return out.fail(errc::kerberos_failed); }
    xdr::store(encode_call_header(out, target, encoded, {auth_flavor::rpcsec_gss, *signature}), xid);
    protect(*keys_, credential_, arguments, memory_, out);
}

bool sealed_transmission::open(call_outcome& outcome) {
    if (is_signed(outcome.error) && (!verify_number(*keys_, credential_.sequence, outcome.header.verifier) ||
                                     (!outcome.error && !unprotect(*keys_, credential_, outcome.results, memory_)))) {
        outcome.error = errc::forged_reply;
        outcome.results.clear();
    }
    return false;
}

}  // namespace rpcrdma::detail::gss
