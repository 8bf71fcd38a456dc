#pragma once
/// Kerberos by RPCSEC_GSS version 1 (RFC 2203, and RFC 8166, section 8.2).

#include <rpcrdma/detail/export.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rpcrdma {

/// How a call is protected, from weakest to strongest. The names are those of mount's `sec=`.
enum class security : std::uint8_t {
    none,   ///< AUTH_NONE, or a flavor that has no name here.
    sys,    ///< AUTH_SYS: the caller's word.
    krb5,   ///< The header is signed.
    krb5i,  ///< Arguments and results are signed too.
    krb5p,  ///< Arguments and results are encrypted.
};

RPCRDMA_API std::string_view to_string(security level) noexcept;
RPCRDMA_API std::optional<security> parse_security(std::string_view name) noexcept;

/// A user of this host.
struct local_user {
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::vector<std::uint32_t> groups = {};
};

/// Who Kerberos has proved a caller to be.
struct principal {
    /// The whole name, such as "ada@EXAMPLE.COM".
    std::string name = {};
    /// The user to whom krb5.conf's `auth_to_local` maps the name, as of when the context was made.
    std::optional<local_user> user = {};
};

// The strings below are optional because g++ 12 corrupts one in the default options of an object that a coroutine
// makes.

struct server_security {
    /// Any other call gets AUTH_TOOWEAK, unless it is to procedure 0. If this is empty, the library looks at no
    /// credential, and RPCSEC_GSS passes through to the handlers as it is.
    std::vector<security> accepted = {};
    /// Clients may name any service that has a key in it. Without it, the system's default is used.
    std::optional<std::string> keytab = {};
    /// Beyond this, the principal that has most contexts loses its least recently used.
    std::size_t max_contexts = 16384;
    /// A context ends with its ticket, or after this. Its client then makes another.
    std::chrono::seconds max_lifetime = std::chrono::hours{24};
};

struct client_security {
    /// With one of Kerberos's levels, each call that names no credential of its own is made as the principal of the
    /// process's ticket cache, or of its client keytab.
    security level = security::none;
    /// The server's name, such as "nfs@filer.example.com". The service is "nfs" unless it is given, and the host that
    /// of the first address.
    std::optional<std::string> service = {};
    /// With a level of Kerberos's above, a weaker callback than this gets AUTH_TOOWEAK, unless it is to procedure 0.
    /// Linux's server protects none of NFSv4.1's.
    security weakest_callback = security::none;
};

}  // namespace rpcrdma
