#pragma once
/// The headers of RPC calls and replies (RFC 5531, section 9).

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
    direction way;  ///< Perhaps neither.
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

/// Returns the place of the XID, which is chosen when the call is sent.
xdr::encoder::placeholder encode_call_header(xdr::encoder& out, const call_target& target,
                                             const opaque_auth& credential, const opaque_auth& verifier);
/// Takes the header off the front of a call, which leaves its arguments. The XID is set whatever the fault.
call_fault take_call_header(xdr::message& call, call_header& header) noexcept;

/// The most that a reply to such a call can hold before its results.
std::uint32_t max_reply_header_bytes(auth_flavor credential) noexcept;
/// What follows the header of an error in place of results.
inline constexpr std::uint32_t max_error_detail_bytes = 8;

void encode_accepted(xdr::encoder& out, std::uint32_t xid, const opaque_auth& verifier, accept_status status);
void encode_program_mismatch(xdr::encoder& out, std::uint32_t xid, version_range served);
void encode_rpc_mismatch(xdr::encoder& out, std::uint32_t xid);
void encode_auth_error(xdr::encoder& out, std::uint32_t xid, auth_status reason);

/// Takes the header off the front of the reply to `header.xid`, which leaves its results.
/// Returns the error that it reports, or errc::bad_reply.
std::error_code take_reply_header(xdr::message& reply, reply_header& header) noexcept;

}  // namespace rpcrdma::detail
