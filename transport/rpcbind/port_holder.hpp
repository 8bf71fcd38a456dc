#pragma once

#include "transport/net/socket_address.hpp"

#include <string_view>

namespace rpcrdma::detail {

enum class port_holder : std::uint8_t {
    nobody,
    this_process,
    another,
    unknown,  ///< The netid is not one of IP's, or an RDMA device has the port and does not say for whom.
};

/// Returns who listens at an address of this host, on a netid of RFC 5665. It finds out by binding, and sends nothing.
[[nodiscard]] port_holder holder_of(std::string_view netid, const socket_address& local);

}  // namespace rpcrdma::detail
