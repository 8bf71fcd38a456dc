#pragma once

#include <rpcrdma/ulb/binding.hpp>

namespace gateway {

namespace xdr = rpcrdma::xdr;
using rpcrdma::ulb::mark;
using rpcrdma::ulb::restore;

struct binding : rpcrdma::ulb::binding {
    bool is_compound = false;
    bool is_nfs3_read = false;
};

/// Nothing is eligible in an unknown procedure, nor in a body that RPCSEC_GSS wraps. Each procedure of an unknown
/// program but NULL must run once.
binding binding_of(std::uint32_t program, std::uint32_t version, std::uint32_t procedure,
                   const rpcrdma::opaque_auth& credential);

}  // namespace gateway
