#pragma once
/// The parts of RPCSEC_GSS's messages (RFC 2203, section 5). Any function may throw std::bad_alloc.

#include "rpcrdma/src/rpc_message.hpp"
#include "transport/gss/mechanism.hpp"

#include <rpcrdma/xdr/codec.hpp>
#include <rpcrdma/xdr/types.hpp>

namespace rpcrdma::detail::gss {

inline constexpr std::uint32_t version = 1;
inline constexpr std::uint32_t max_sequence = 0x80000000;
/// The most that Kerberos adds to a body: lengths, the sequence number, and a token's header, padding and checksum.
inline constexpr std::uint32_t max_wrapping_bytes = 128;
/// What is left of a credential's 400 bytes.
inline constexpr std::uint32_t max_handle_bytes = 380;
inline constexpr std::size_t own_handle_bytes = 16;
/// A ticket with a large PAC takes up to 48,000 bytes.
inline constexpr std::uint32_t max_token_bytes = 64 * 1024;

enum class control : std::uint32_t { data, init, continue_init, destroy };
enum class service : std::uint32_t { none = 1, integrity, privacy };

struct credential {
    std::uint32_t version = gss::version;
    control procedure = control::data;
    std::uint32_t sequence = 0;
    service protection = service::none;
    xdr::bytes handle = {};
};

struct init_results {
    xdr::bytes handle = {};
    std::uint32_t major = 0;
    std::uint32_t minor = 0;
    std::uint32_t window = 0;
    xdr::bytes token = {};
};

constexpr bool is_kerberos(security level) noexcept { return level >= security::krb5; }
constexpr std::uint32_t wrapping_bytes_of(service protection) noexcept {
    return protection == service::none ? 0 : max_wrapping_bytes;
}
inline bool creates_context(const credential& call) noexcept {
    return call.procedure == control::init || call.procedure == control::continue_init;
}
service service_of(security level) noexcept;
/// Returns nothing for a number that is no service.
std::optional<security> level_of(service protection) noexcept;

/// Returns a name for a context that nobody can guess, and that a later server will not know. Throws std::system_error.
xdr::bytes random_handle();

opaque_auth encode(const credential& plain);
std::optional<credential> decode_credential(const opaque_auth& encoded);

/// Returns what a call's verifier signs: its header up to the end of the credential.
xdr::bytes signed_part(std::uint32_t xid, const call_target& target, const opaque_auth& credential);
/// A reply's verifier signs a number. The first fails `out` if it cannot sign.
opaque_auth sign_number(context& keys, std::uint32_t number, xdr::encoder& out);
bool verify_number(context& keys, std::uint32_t number, const opaque_auth& verifier);

/// Returns a message's body, which follows a header of that size, with its DDP-eligible items.
xdr::buffer body_of(const xdr::buffer& message, std::size_t header_bytes);
/// Encodes arguments or results. Under integrity and privacy no item stays eligible (RFC 8166, section 8.2.2.3).
void protect(context& keys, const credential& call, const xdr::buffer& body, const xdr::pool& memory,
             xdr::encoder& out);
/// Turns `body` back into arguments or results. Returns whether it is sound, and is that call's.
[[nodiscard]] bool unprotect(context& keys, const credential& call, xdr::message& body, const xdr::pool& memory);

}  // namespace rpcrdma::detail::gss
