#pragma once
/// The headers of RPC calls and replies (RFC 5531, section 9).

#include "rpcrdma/src/words.hpp"

#include <rpcrdma/auth.hpp>
#include <rpcrdma/error.hpp>
#include <rpcrdma/reply.hpp>
#include <rpcrdma/xdr/encoder.hpp>
#include <rpcrdma/xdr/message.hpp>

#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

namespace rpcrdma::detail {

inline constexpr std::uint32_t rpc_version = 2;

enum class direction : std::uint32_t { call = 0, reply = 1 };

enum class reply_status : std::uint32_t { accepted = 0, denied = 1 };

enum class accept_status : std::uint32_t {
    success = 0,
    program_unavailable = 1,
    program_mismatch = 2,
    procedure_unavailable = 3,
    garbage_arguments = 4,
    system_error = 5,
};

/// The two words that every RPC message starts with.
struct message_start {
    std::uint32_t xid;
    direction way;  ///< A peer may send a value that is neither.
};

inline std::optional<message_start> peek_start(std::span<const std::byte> message) noexcept {
    if (message.size() < 2 * xdr::word_bytes) { return std::nullopt; }
    return message_start{xdr::load<std::uint32_t>(message.data()),
                         direction{xdr::load<std::uint32_t>(message.data() + xdr::word_bytes)}};
}

struct call_target {
    std::uint32_t program = 0;
    std::uint32_t version = 0;
    std::uint32_t procedure = 0;
};

struct call_header {
    std::uint32_t xid = 0;
    call_target target;
    opaque_auth credential;
    opaque_auth verifier;
};

enum class call_fault : std::uint8_t { none, wrong_rpc_version, bad_credential, bad_verifier, garbage };

/// The size of an accepted reply's header with an empty verifier.
inline constexpr std::uint32_t plain_reply_header_bytes = 24;

// Every call passes through these, so they are inline.

/// The flavor and the length of a credential or verifier.
inline constexpr std::size_t auth_head_bytes = 2 * xdr::word_bytes;
/// A call's header up to its credential.
inline constexpr std::size_t call_head_bytes = 6 * xdr::word_bytes;

inline std::size_t size_of(const opaque_auth& auth) noexcept { return auth_head_bytes + xdr::padded(auth.body.size()); }

inline std::byte* put_auth(std::byte* to, const opaque_auth& auth) noexcept {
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

/// Returns the place of the XID, which is chosen when the call is sent.
[[gnu::always_inline]] inline std::byte* encode_call_header(xdr::encoder& out, const call_target& target,
                                                            const opaque_auth& credential,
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

/// Takes the header off the front of a call, which leaves its arguments. `header` comes with an empty credential and
/// verifier, and gets the XID whatever the fault.
[[gnu::always_inline]] inline call_fault take_call_header(xdr::message& call, call_header& header) noexcept {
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

inline void encode_accepted(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, accept_status status) {
    if (verifier.body.size() > max_auth_bytes) [[unlikely]] {
        out.fail(errc::credentials_too_large);
        return;
    }
    std::byte* const start = out.reserve(plain_reply_header_bytes + xdr::padded(verifier.body.size())).data();
    put_words(put_auth(put_words(start, xid, direction::reply, reply_status::accepted), verifier), status);
}

/// The most that a reply to such a call can hold before its results.
inline std::uint32_t max_reply_header_bytes(auth_flavor credential) noexcept {
    // Even AUTH_SYS can be answered with a shorthand of any size.
    return plain_reply_header_bytes + (credential == auth_flavor::none ? 0 : max_auth_bytes);
}
/// What follows the header of an error in place of results.
inline constexpr std::uint32_t max_error_detail_bytes = 8;

void encode_program_mismatch(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, version_range served);
void encode_rpc_mismatch(xdr::encoder& out, std::uint32_t xid);
void encode_auth_error(xdr::encoder& out, std::uint32_t xid, auth_status reason);

/// Takes the header off the front of the reply to `header.xid`, which leaves its results.
/// Returns the error that it reports, or errc::bad_reply.
std::error_code take_reply_header(xdr::message& reply, reply_header& header) noexcept;

/// Whether the reply to `xid` reports success and has no verifier, and so has a header of plain_reply_header_bytes.
inline bool is_plain_success(const xdr::bytes& reply, std::uint32_t xid) noexcept {
    // Accepted, AUTH_NONE, its length and success are 16 bytes of zeros.
    const std::byte* const row = reply.data();
    return reply.size() >= plain_reply_header_bytes && word_at(row, 0) == xid &&
           direction{word_at(row, 1)} == direction::reply &&
           (xdr::load<std::uint64_t>(row + 8) | xdr::load<std::uint64_t>(row + 16)) == 0;
}

}  // namespace rpcrdma::detail
