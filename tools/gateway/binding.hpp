#pragma once
/// Which items of a procedure may travel in chunks (RFC 8267, sections 4 and 6.1), and moving them between the reduced
/// messages of RDMA and the whole ones of TCP.

#include "shapes.hpp"

#include <rpcrdma/auth.hpp>
#include <rpcrdma/result.hpp>

namespace gateway {

struct binding {
    passer arguments = nothing::pass;
    passer results = nothing::pass;
    /// Whether a second run of the call could do harm, or give another result for what the first did.
    bool (*must_run_once)(const xdr::message& arguments) = [](const xdr::message&) { return false; };
    bool is_compound = false;
    bool is_nfs3_read = false;
    /// How much data the call asks for, as far as is known.
    std::size_t (*bytes_asked)(const xdr::message& arguments) = [](const xdr::message&) { return std::size_t{0}; };
};

/// Nothing is eligible in an unknown procedure, nor in a body that RPCSEC_GSS wraps (RFC 8166, section 8.2.2.3).
/// Each procedure of an unknown program but NULL must run once.
binding binding_of(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                   const rpcrdma::opaque_auth& credential);

/// The arguments with their Read chunks put back. Fails unless each of those holds an eligible item.
rpcrdma::result<xdr::buffer> restore(const xdr::message& arguments, const binding& rules);

/// The results with their first `chunks` eligible items marked. Fails if they do not parse as far as those.
rpcrdma::result<xdr::buffer> mark(const xdr::bytes& results, const binding& rules, std::size_t chunks);

}  // namespace gateway
