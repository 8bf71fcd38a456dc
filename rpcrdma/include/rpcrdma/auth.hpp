#pragma once
/// Credentials and verifiers (RFC 5531, sections 8.2 and 10, and appendix A).

#include <rpcrdma/result.hpp>
#include <rpcrdma/xdr/bytes.hpp>

#include <cstdint>
#include <string>
#include <vector>

namespace rpcrdma {

/// The flavors that have a name here. Any other number passes through as it is.
enum class auth_flavor : std::uint32_t { none = 0, sys = 1, rpcsec_gss = 6 };

inline constexpr std::uint32_t max_auth_bytes = 400;

/// A credential or a verifier. The library does not look inside.
struct opaque_auth {
    auth_flavor flavor = auth_flavor::none;
    xdr::bytes body = {};
};

/// Why a server refused credentials. Any other number passes through as it is.
enum class auth_status : std::uint32_t {
    ok = 0,
    bad_credential = 1,
    rejected_credential = 2,
    bad_verifier = 3,
    rejected_verifier = 4,
    too_weak = 5,
    failed = 7,
    /// RPCSEC_GSS: the server does not know the context or the header's signature, or the context has ended.
    gss_credential_problem = 13,
    gss_context_problem = 14,
};

/// Who the caller says it is. Nothing proves it.
struct auth_sys {
    std::uint32_t stamp = 0;
    std::string machine_name = {};  ///< It has at most 255 bytes.
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::vector<std::uint32_t> groups = {};  ///< There are at most 16.

    bool operator==(const auth_sys&) const = default;
};

/// Encodes an AUTH_SYS credential. Fails with xdr::errc::too_long.
RPCRDMA_API result<opaque_auth> make_credential(const auth_sys& identity);
/// Fails with errc::auth_error for another flavor, and with an xdr::errc for a malformed body.
RPCRDMA_API result<auth_sys> decode_auth_sys(const opaque_auth& credential);

}  // namespace rpcrdma
