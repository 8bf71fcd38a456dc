#include "tests/fuzz/gss.hpp"

#include "transport/gss/messages.hpp"

#include <rpcrdma/ulb/binding.hpp>

namespace rpcrdma::fuzz {
namespace {

namespace gss = detail::gss;

/// Takes every token, so that the search gets to what lies behind the cryptography.
class credulous final : public gss::context {
public:
    gss::step advance(gss::octets /*token*/) override { return {}; }
    std::optional<xdr::bytes> sign(gss::octets /*message*/) override { return xdr::bytes::copy_of("signed"); }
    std::optional<xdr::bytes> encrypt(gss::octets message, const xdr::pool& /*memory*/) override {
        return xdr::bytes::copy_of(message);
    }
    std::optional<xdr::bytes> decrypt(gss::octets token, const xdr::pool& /*memory*/) override {
        return xdr::bytes::copy_of(token);
    }
    bool verify(gss::octets /*message*/, gss::octets /*signature*/) override { return true; }
};

bool credential(const xdr::bytes& body) {
    const opaque_auth sent{auth_flavor::rpcsec_gss, body};
    const bool is_wrapped = ulb::is_wrapped(sent);
    const std::optional<gss::credential> claimed = gss::decode_credential(sent);
    if (!claimed) { return false; }
    insist(is_wrapped ==
               (claimed->procedure != gss::control::data || gss::level_of(claimed->protection) != security::krb5),
           "the bindings read the credential otherwise");
    const gss::credential again = gss::decode_credential(gss::encode(*claimed)).value();
    insist(again.sequence == claimed->sequence && again.handle == claimed->handle, "it does not encode back");
    return true;
}

bool protected_body(const xdr::bytes& stream, gss::service protection) {
    static const xdr::pool memory;
    credulous keys;
    const gss::credential call{.sequence = 7, .protection = protection};
    xdr::message body{.stream = stream};
    if (!gss::unprotect(keys, call, body, memory)) { return false; }
    insist(xdr::load<std::uint32_t>(stream.data() + xdr::word_bytes) == call.sequence, "it is another call's");
    xdr::encoder out;
    gss::protect(keys, call, xdr::buffer{body.stream}, memory, out);
    xdr::message again{.stream = out.finish().flatten()};
    insist(gss::unprotect(keys, call, again, memory) && again.stream == body.stream, "it does not wrap back");
    return true;
}

}  // namespace

bool gss_message(input bytes) {
    const std::size_t kind = take_byte(bytes) % 4;
    const xdr::bytes stream = xdr::bytes::copy_of(bytes);
    switch (kind) {
    case 0: return credential(stream);
    case 1: return xdr::decode<gss::init_results>(stream).has_value();
    default: return protected_body(stream, kind == 2 ? gss::service::integrity : gss::service::privacy);
    }
}

}  // namespace rpcrdma::fuzz
