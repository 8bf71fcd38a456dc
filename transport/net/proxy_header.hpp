#pragma once
/// The header of HAProxy's PROXY protocol, version 2, by which a proxy names its client at the start of a TCP stream.

#include "transport/net/socket_address.hpp"

#include <span>

namespace rpcrdma::detail::proxy_header {

/// No RPC stream starts with this: its first fragment would have over 200 MiB.
inline constexpr std::byte first_byte{0x0d};
/// The signature, the command, the family, and the length of the rest.
inline constexpr std::size_t start_bytes = 16;
/// This leaves room for the extensions of any known proxy.
inline constexpr std::size_t max_bytes = 4096;

/// `listener` is where the client connected.
std::vector<std::byte> encode(const socket_address& client, const socket_address& listener);

/// Returns the size of the whole header, or nothing unless it starts as one of at most `max_bytes` does.
std::optional<std::size_t> size_of(std::span<const std::byte, start_bytes> start) noexcept;
/// Returns the client's address. It is empty if the proxy speaks for itself, as in a health check. Extensions are
/// passed over. Fails with errc::bad_proxy_header.
result<socket_address> decode(std::span<const std::byte> whole) noexcept;

}  // namespace rpcrdma::detail::proxy_header
