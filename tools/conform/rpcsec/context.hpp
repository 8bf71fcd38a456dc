#pragma once

#include "settings.hpp"
#include "tools/conform/probe.hpp"
#include "transport/gss/mechanism.hpp"

namespace conform::rpcsec {

using rpcrdma::security;

/// Throws a std::runtime_error that names the cause, unless this process can get a ticket for the service.
void require_ticket(const std::string& service);

/// A call under RPCSEC_GSS.
struct protected_call {
    words whole;
    std::uint32_t sequence = 0;
    /// Where the length word of the verifier is, and where the body starts.
    std::size_t verifier_index = 0;
    std::size_t body_index = 0;
};

/// A client's end of an RPCSEC_GSS context (RFC 2203, section 5). Kerberos comes from the library, and the framing
/// does not. Its functions throw `mismatch`.
class context {
public:
    /// Sends a control message in some form, and returns the answer.
    using exchange = std::function<answer(const words& call)>;

    /// `link` must outlive it. Without `ask`, the control messages go inline if they fit.
    context(probe& link, const std::string& service, security level, const exchange& ask = {});

    [[nodiscard]] security level() const noexcept { return level_; }

    /// Replaces the credential and the verifier of a plain call, and wraps its arguments as the level asks.
    [[nodiscard]] protected_call protect(const words& plain);
    /// Throws std::runtime_error if the reply shows that the server is not set up for the level, which is no fault.
    void require_level(const answer& got) const;
    /// Verifies the reply to that call, and returns it as a plain call would have had it.
    [[nodiscard]] answer unprotect(answer got, const protected_call& call) const;
    /// Lets the server forget the context. What it answers is not judged, and it may have closed the connection.
    void destroy();

private:
    enum class control : std::uint32_t { data, init, continue_init, destroy };

    [[nodiscard]] words credential(control procedure, std::uint32_t sequence) const;
    [[nodiscard]] protected_call sign_header(const words& start, control procedure);
    [[nodiscard]] words signature_of(const words& message) const;
    [[nodiscard]] words wrap(const words& body) const;
    [[nodiscard]] words unwrap(const words& body) const;
    void expect_verifier(const answer& got, std::uint32_t signed_number) const;

    probe& link_;
    security level_;
    std::shared_ptr<detail::gss::context> keys_;
    blob handle_;
    std::uint32_t last_sequence_ = 0;
};

}  // namespace conform::rpcsec
