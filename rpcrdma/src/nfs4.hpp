#pragma once
/// COMPOUND in NFSv4.0, 4.1 and 4.2, with extended attributes (RFC 7530, RFC 5661, RFC 7862 and RFC 8276).

#include <rpcrdma/ulb/binding.hpp>

namespace rpcrdma::ulb::nfs4 {

inline constexpr std::uint32_t compound = 1;

void compound_arguments(walk& way);
void compound_results(walk& way);

/// Whether the COMPOUND is of NFSv4.0 and changes a file or the server's state. Later versions have their sessions for
/// that.
bool must_run_once(const xdr::message& arguments);

/// Returns the sum of what the COMPOUND's READs and READDIRs ask for.
std::size_t bytes_asked(const xdr::message& arguments);

}  // namespace rpcrdma::ulb::nfs4
