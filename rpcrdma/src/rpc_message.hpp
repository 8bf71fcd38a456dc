#pragma once
/// The headers of RPC calls and replies (RFC 5531, section 9).

#include "rpcrdma/src/words.hpp"

#include <rpcrdma/auth.hpp>
#include <rpcrdma/reply.hpp>
#include <rpcrdma/xdr/encoder.hpp>
#include <rpcrdma/xdr/message.hpp>

#include <cstdint>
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

/// Returns the place of the XID, which is chosen when the call is sent.
std::byte* encode_call_header(xdr::encoder& out, const call_target& target, const opaque_auth& credential,
                              const opaque_auth& verifier);
/// Takes the header off the front of a call, which leaves its arguments. `header` comes with an empty credential and
/// verifier, and gets the XID whatever the fault.
call_fault take_call_header(xdr::message& call, call_header& header) noexcept;

/// The most that a reply to such a call can hold before its results.
inline std::uint32_t max_reply_header_bytes(auth_flavor credential) noexcept {
    // Even AUTH_SYS can be answered with a shorthand of any size.
    return plain_reply_header_bytes + (credential == auth_flavor::none ? 0 : max_auth_bytes);
}
/// What follows the header of an error in place of results.
inline constexpr std::uint32_t max_error_detail_bytes = 8;

void encode_accepted(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, accept_status status);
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
