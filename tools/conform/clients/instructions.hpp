#pragma once

#include <rpcrdma/address.hpp>

#include <string>

namespace conform::clients {

/// Tells the user what to run on the client: shell commands, each line indented, for NFS and then for ping.x.
std::string instructions(const rpcrdma::address& bound, std::uint16_t mount_port);

}  // namespace conform::clients
