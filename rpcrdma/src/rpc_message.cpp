#include "rpcrdma/src/rpc_message.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/decoder.hpp>

namespace rpcrdma::detail {
namespace {

enum class reject_status : std::uint32_t { rpc_mismatch = 0, auth_error = 1 };

template <class... Words>
void put_words(xdr::encoder& out, Words... words) {
    detail::put_words(out.reserve(sizeof...(words) * xdr::word_bytes).data(), words...);
}

void put_auth(xdr::encoder& out, const opaque_auth& auth) {
    if (auth.body.empty()) { return put_words(out, auth.flavor, 0); }
    if (auth.body.size() > max_auth_bytes) { return out.fail(errc::credentials_too_large); }
    put_words(out, auth.flavor);
    out.put_opaque(auth.body.span());
}

bool get_auth(xdr::decoder& in, opaque_auth& auth) noexcept {
    auth.flavor = auth_flavor{in.get_u32()};
    auth.body = in.get_opaque(max_auth_bytes);
    return in.ok();
}

version_range get_range(xdr::decoder& in) noexcept { return {.low = in.get_u32(), .high = in.get_u32()}; }

std::error_code get_accepted(xdr::decoder& in, reply_header& header) noexcept {
    get_auth(in, header.verifier);
    switch (accept_status{in.get_u32()}) {
    case accept_status::success: return {};
    case accept_status::program_unavailable: return errc::program_unavailable;
    case accept_status::program_mismatch: header.versions = get_range(in); return errc::version_unavailable;
    case accept_status::procedure_unavailable: return errc::procedure_unavailable;
    case accept_status::garbage_arguments: return errc::garbage_arguments;
    case accept_status::system_error: return errc::system_error;
    }
    return errc::bad_reply;
}

std::error_code get_denied(xdr::decoder& in, reply_header& header) noexcept {
    switch (reject_status{in.get_u32()}) {
    case reject_status::rpc_mismatch: header.versions = get_range(in); return errc::wrong_rpc_version;
    case reject_status::auth_error: header.auth = auth_status{in.get_u32()}; return errc::auth_error;
    }
    return errc::bad_reply;
}

}  // namespace

std::byte* encode_any_call_header(xdr::encoder& out, const call_target& target, const opaque_auth& credential,
                                  const opaque_auth& verifier) {
    std::byte* const xid = out.reserve(xdr::word_bytes).data();
    put_words(out, direction::call, rpc_version, target.program, target.version, target.procedure);
    put_auth(out, credential);
    put_auth(out, verifier);
    return xid;
}

call_fault take_any_call_header(xdr::message& call, call_header& header) noexcept {
    xdr::decoder in{call.stream};
    header.xid = in.get_u32();
    const direction way{in.get_u32()};
    if (in.get_u32() != rpc_version && in.ok()) { return call_fault::wrong_rpc_version; }
    header.target = {.program = in.get_u32(), .version = in.get_u32(), .procedure = in.get_u32()};
    if (!in.ok() || way != direction::call) { return call_fault::garbage; }
    if (!get_auth(in, header.credential)) { return call_fault::bad_credential; }
    if (!get_auth(in, header.verifier)) { return call_fault::bad_verifier; }

    const auto size = static_cast<std::uint32_t>(in.offset());
    for (xdr::placed_item& item : call.items) {
        // No part of the header is eligible (RFC 8166, section 8.2.2), and an item follows its length word.
        if (item.offset <= size) { return call_fault::garbage; }
        item.offset -= size;
    }
    call.stream.remove_prefix(size);
    return call_fault::none;
}

void encode_any_accepted(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, accept_status status) {
    put_words(out, xid, direction::reply, reply_status::accepted);
    put_auth(out, verifier);
    put_words(out, status);
}

void encode_program_mismatch(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, version_range served) {
    encode_accepted(out, xid, verifier, accept_status::program_mismatch);
    put_words(out, served.low, served.high);
}

void encode_rpc_mismatch(xdr::encoder& out, std::uint32_t xid) {
    put_words(out, xid, direction::reply, reply_status::denied, reject_status::rpc_mismatch, rpc_version, rpc_version);
}

void encode_auth_error(xdr::encoder& out, std::uint32_t xid, auth_status reason) {
    put_words(out, xid, direction::reply, reply_status::denied, reject_status::auth_error, reason);
}

std::error_code take_reply_header(xdr::message& reply, reply_header& header) noexcept {
    xdr::decoder in{reply.stream};
    if (in.get_u32() != header.xid || direction{in.get_u32()} != direction::reply) { return errc::bad_reply; }

    const reply_status status{in.get_u32()};
    if (status != reply_status::accepted && status != reply_status::denied) { return errc::bad_reply; }
    const std::error_code reported =
        status == reply_status::accepted ? get_accepted(in, header) : get_denied(in, header);
    if (!in.ok()) { return errc::bad_reply; }
    reply.stream.remove_prefix(in.offset());
    return reported;
}

}  // namespace rpcrdma::detail
