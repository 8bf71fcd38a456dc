#pragma once
/// What RPCSEC_GSS needs of Kerberos. mechanism.cpp is the only file that sees GSS-API.

#include <rpcrdma/result.hpp>
#include <rpcrdma/security.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <memory>
#include <span>

namespace rpcrdma::detail::gss {

using octets = std::span<const std::byte>;

/// GSS-API's major statuses that RPCSEC_GSS names (RFC 2203, appendix A).
inline constexpr std::uint32_t complete = 0;
inline constexpr std::uint32_t continue_needed = 1;

/// What one step of making a context has come to.
struct step {
    std::uint32_t major = complete;
    std::uint32_t minor = 0;
    /// For the peer.
    xdr::bytes token = {};
    /// GSS-API's own words for a failure.
    std::string complaint = {};
    /// These two are known once the context is complete.
    principal peer = {};
    std::chrono::seconds lifetime{0};
};

/// One end of a security context. It is safe to use from any thread. Any function may throw std::bad_alloc.
class context {
public:
    virtual ~context() = default;

    /// Takes the peer's token. It may block, on the KDC, on files or on the name service.
    [[nodiscard]] virtual step advance(octets token) = 0;

    /// These three return nothing if they fail.
    [[nodiscard]] virtual std::optional<xdr::bytes> sign(octets message) = 0;
    [[nodiscard]] virtual std::optional<xdr::bytes> encrypt(octets message, const xdr::pool& memory) = 0;
    [[nodiscard]] virtual std::optional<xdr::bytes> decrypt(octets token, const xdr::pool& memory) = 0;
    [[nodiscard]] virtual bool verify(octets message, octets signature) = 0;
};

/// These two touch nothing until advance(), and fail with errc::kerberos_left_out.
result<std::shared_ptr<context>> make_initiator(const std::string& service);
result<std::shared_ptr<context>> make_acceptor(const std::string& keytab);
/// Reads the keytab, which blocks.
[[nodiscard]] std::error_code check_keytab(const std::string& keytab);

/// Names the cause of a failed step, which may be the peer's.
[[nodiscard]] std::error_code cause_of(std::uint32_t major, std::uint32_t minor) noexcept;

}  // namespace rpcrdma::detail::gss
