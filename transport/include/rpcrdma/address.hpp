#pragma once

#include <rpcrdma/detail/export.h>
#include <rpcrdma/result.hpp>

#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rpcrdma {

/// The ports of NFS (RFC 8267, section 9).
inline constexpr std::uint16_t default_rdma_port = 20049;
inline constexpr std::uint16_t default_tcp_port = 2049;

enum class transport {
    rdma,   ///< `verbs` where an RDMA device reaches the address, and `iwarp` otherwise.
    verbs,  ///< An RDMA device, through rdma-core.
    iwarp,  ///< Standard iWARP over an ordinary TCP socket. It needs no device and no privilege.
    tcp,    ///< Plain RPC over TCP, with no RDMA at all. Nothing falls back to it.
};

RPCRDMA_API std::string_view to_string(transport kind) noexcept;
/// Ignores case.
RPCRDMA_API std::optional<transport> parse_transport(std::string_view name) noexcept;

/// Where to connect or listen.
struct address {
    transport scheme = transport::rdma;
    /// A name, or an IPv4 or IPv6 address without brackets.
    std::string host = {};
    /// To a listener, 0 means any free port.
    std::uint16_t port = scheme == transport::tcp ? default_tcp_port : default_rdma_port;

    bool operator==(const address&) const = default;
};

/// Reads `scheme://host[:port][/]`, with an IPv6 address in brackets.
/// Fails with errc::bad_scheme, errc::bad_port or errc::bad_address.
RPCRDMA_API result<address> parse_address(std::string_view url);
/// Returns the URL that parse_address() reads back.
RPCRDMA_API std::string to_string(const address& where);
/// Converts an address whose host is written as numbers, as those of a connection are. It returns nothing for a name.
RPCRDMA_API std::optional<sockaddr_storage> to_sockaddr(const address& where);

}  // namespace rpcrdma
