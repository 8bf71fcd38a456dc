#pragma once

#include <rpcrdma/address.hpp>

namespace rpcrdma::detail {

/// Returns the netid of a transport (RFC 5665, section 5.1), as a string literal.
constexpr const char* netid_of(transport scheme, bool is_ipv6) noexcept {
    if (scheme == transport::tcp) { return is_ipv6 ? "tcp6" : "tcp"; }
    return is_ipv6 ? "rdma6" : "rdma";
}

}  // namespace rpcrdma::detail
