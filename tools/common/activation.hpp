#pragma once
/// systemd's socket activation.

#include <rpcrdma/address.hpp>

#include <optional>
#include <string_view>
#include <vector>

namespace tools {

/// Returns an address for each socket that the process has inherited, but those that are MOUNT's. Its transport is the
/// one that the socket is named for (`FileDescriptorName=`), or else `tcp` at port 2049 and `rdma` at any other. These
/// functions throw std::runtime_error if what was inherited is no TCP socket that listens, and are for one thread.
std::vector<rpcrdma::address> inherited_addresses(std::optional<std::uint16_t> mount_port = {});
/// Returns the addresses of the sockets that are named `mount`, or have that port.
std::vector<rpcrdma::address> inherited_mount_addresses(std::uint16_t mount_port);

/// Hands out the inherited socket that stands for `local`, once: it has that port, and that host unless `local` is a
/// wildcard. The caller closes it.
std::optional<int> take_inherited(const rpcrdma::address& local);
/// Throws if a socket has not been taken, since its clients would wait for good.
void require_all_inherited_taken();

}  // namespace tools
