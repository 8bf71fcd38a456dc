#include "rpcrdma/src/rpc_message.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/decoder.hpp>

#include <cstring>

namespace rpcrdma::detail {
namespace {

enum class reject_status : std::uint32_t { rpc_mismatch = 0, auth_error = 1 };

template <class... Words>
void append_words(xdr::encoder& out, Words... words) {
    put_words(out.reserve(sizeof...(words) * xdr::word_bytes).data(), words...);
}

/// The flavor and the length of a credential or verifier.
constexpr std::size_t auth_head_bytes = 2 * xdr::word_bytes;
/// A call's header up to its credential.
constexpr std::size_t call_head_bytes = 6 * xdr::word_bytes;

std::size_t size_of(const opaque_auth& auth) noexcept { return auth_head_bytes + xdr::padded(auth.body.size()); }

std::byte* put_auth(std::byte* to, const opaque_auth& auth) noexcept {
    to = put_words(to, auth.flavor, auth.body.size());
    if (auth.body.empty()) { return to; }
    std::byte* const end = to + xdr::padded(auth.body.size());
    put_words(end - xdr::word_bytes, 0);  // The body leaves its pad of this word.
    std::memcpy(to, auth.body.data(), auth.body.size());
    return end;
}

/// Reads the credential or verifier at `offset`, and moves that past it. Returns whether it is whole and legal.
[[gnu::always_inline]] inline bool get_auth(const xdr::bytes& stream, std::size_t& offset, opaque_auth& auth) noexcept {
    if (stream.size() < offset + auth_head_bytes) { return false; }
    auth.flavor = auth_flavor{word_at(stream.data() + offset, 0)};
    const std::uint32_t length = word_at(stream.data() + offset, 1);
    const std::size_t body = offset + auth_head_bytes;
    offset = body + xdr::padded(length);
    if (length > max_auth_bytes || offset > stream.size()) { return false; }
    if (length > 0) { auth.body = stream.slice(body, length); }
    return true;
}

version_range get_range(xdr::decoder& in) noexcept { return {.low = in.get_u32(), .high = in.get_u32()}; }

std::error_code get_accepted(xdr::decoder& in, reply_header& header) noexcept {
    header.verifier = {.flavor = auth_flavor{in.get_u32()}, .body = in.get_opaque(max_auth_bytes)};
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

std::byte* encode_call_header(xdr::encoder& out, const call_target& target, const opaque_auth& credential,
                              const opaque_auth& verifier) {
    if (credential.body.size() > max_auth_bytes || verifier.body.size() > max_auth_bytes) [[unlikely]] {
        out.fail(errc::credentials_too_large);
        return out.reserve(xdr::word_bytes).data();
    }
    std::byte* const xid = out.reserve(call_head_bytes + size_of(credential) + size_of(verifier)).data();
    std::byte* const next =
        put_words(xid, 0, direction::call, rpc_version, target.program, target.version, target.procedure);
    put_auth(put_auth(next, credential), verifier);
    return xid;
}

call_fault take_call_header(xdr::message& call, call_header& header) noexcept {
    const std::byte* const row = call.stream.data();
    const std::size_t words = call.stream.size() / xdr::word_bytes;
    header.xid = words > 0 ? word_at(row, 0) : 0;
    if (words > 2 && word_at(row, 2) != rpc_version) { return call_fault::wrong_rpc_version; }
    if (call.stream.size() < call_head_bytes || direction{word_at(row, 1)} != direction::call) {
        return call_fault::garbage;
    }
    header.target = {.program = word_at(row, 3), .version = word_at(row, 4), .procedure = word_at(row, 5)};
    std::size_t size = call_head_bytes;
    if (!get_auth(call.stream, size, header.credential)) { return call_fault::bad_credential; }
    if (!get_auth(call.stream, size, header.verifier)) { return call_fault::bad_verifier; }

    for (xdr::placed_item& item : call.items) {
        // No part of the header is eligible (RFC 8166, section 8.2.2), and an item follows its length word.
        if (item.offset <= size) { return call_fault::garbage; }
        item.offset -= static_cast<std::uint32_t>(size);
    }
    call.stream.remove_prefix(size);
    return call_fault::none;
}

void encode_accepted(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, accept_status status) {
    if (verifier.body.size() > max_auth_bytes) [[unlikely]] {
        out.fail(errc::credentials_too_large);
        return;
    }
    std::byte* const start = out.reserve(plain_reply_header_bytes + xdr::padded(verifier.body.size())).data();
    put_words(put_auth(put_words(start, xid, direction::reply, reply_status::accepted), verifier), status);
}

void encode_program_mismatch(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, version_range served) {
    encode_accepted(out, xid, verifier, accept_status::program_mismatch);
    append_words(out, served.low, served.high);
}

void encode_rpc_mismatch(xdr::encoder& out, std::uint32_t xid) {
    append_words(out, xid, direction::reply, reply_status::denied, reject_status::rpc_mismatch, rpc_version,
                 rpc_version);
}

void encode_auth_error(xdr::encoder& out, std::uint32_t xid, auth_status reason) {
    append_words(out, xid, direction::reply, reply_status::denied, reject_status::auth_error, reason);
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
