#pragma once

#include "settings.hpp"

namespace nfsd {

/// The command by which Linux mounts `path` from NFS at `bound`. For a wildcard it names an address of this host that
/// the allowed clients are likely to reach.
std::string mount_command(const rpcrdma::address& bound, std::uint16_t mount_port, const std::string& path,
                          const tools::allow_list& allowed);

}  // namespace nfsd
