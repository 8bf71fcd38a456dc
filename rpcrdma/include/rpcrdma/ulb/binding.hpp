#pragma once
/// The Upper-Layer Bindings (ULBs) of NFS: which items of a procedure may travel in chunks (RFC 8267, sections 4 and
/// 6.1), found in the encoded message. With these a server that has XDR code of its own needs to mark nothing in it.

#include <rpcrdma/auth.hpp>
#include <rpcrdma/result.hpp>
#include <rpcrdma/ulb/shapes.hpp>

#include <optional>

namespace rpcrdma::ulb {

/// What is known of one procedure. By default nothing in it is eligible.
struct binding {
    passer arguments = nothing::pass;
    passer results = nothing::pass;
    /// Whether a second run of the call could do harm, or give another result for what the first did. It is false for
    /// NFSv4.1 and later, whose sessions see to that.
    bool (*must_run_once)(const xdr::message& arguments) = [](const xdr::message&) { return false; };
    /// How much data the call asks for, as far as is known.
    std::size_t (*bytes_asked)(const xdr::message& arguments) = [](const xdr::message&) { return std::size_t{0}; };
};

/// Returns the binding of a procedure of NFS version 2, 3 or 4, and nothing for any other program or version. In a
/// COMPOUND it knows operations 3 to 75, which are those of NFSv4.0 to 4.2 and of extended attributes.
RPCRDMA_API std::optional<binding> nfs_binding(std::uint32_t program, std::uint32_t version,
                                               std::uint32_t procedure) noexcept;
/// Whether RPCSEC_GSS wraps the call's body, in which nothing is eligible then (RFC 8166, section 8.2.2.3).
RPCRDMA_API bool is_wrapped(const opaque_auth& credential) noexcept;

/// Fails with xdr::errc::chunk_not_eligible unless each Read chunk holds an eligible item (RFC 8166, section 6.1).
RPCRDMA_API std::error_code check_chunks(const xdr::message& arguments, const binding& rules);
/// Returns the arguments with their Read chunks put back, and no copy. Fails as check_chunks() does.
RPCRDMA_API result<xdr::buffer> restore(const xdr::message& arguments, const binding& rules);
/// Returns the results with their first `chunks` eligible items marked, ready for request::reply(). Pass
/// request::write_chunks(), or SIZE_MAX for a reply that is saved. Fails if they do not parse as far as those.
RPCRDMA_API result<xdr::buffer> mark(const xdr::bytes& results, const binding& rules, std::size_t chunks);

/// What a client's connection can carry, as whole RPC messages. See peer::max_call_bytes().
struct channel_limits {
    std::size_t message_bytes;
    std::size_t callback_bytes;
    std::size_t callback_reply_bytes;
};

/// Changes, in place, a COMPOUND that makes or binds a session, for a server that knows nothing of RDMA: its sizes are
/// lowered to `limits`, and it no longer says that its connection is RDMA (RFC 8267, sections 6.5.1 and 6.6).
RPCRDMA_API void fit_session(const xdr::message& arguments, const channel_limits& limits);

}  // namespace rpcrdma::ulb
