#pragma once

#include <rpcrdma/security.hpp>

namespace conform::rpcsec {

struct settings {
    /// Kerberos's levels, at each of which the checks are made. Empty for none.
    std::vector<rpcrdma::security> levels = {};
    /// The server's name to Kerberos, such as "nfs@filer".
    std::string service = {};
    /// Where an NFS server must also take TCP (RFC 8166, section 8.2.2.1).
    std::uint16_t tcp_port = 2049;
};

}  // namespace conform::rpcsec
