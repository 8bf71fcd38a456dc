#pragma once
/// Private-data negotiation: the 8 bytes that each side sends while it connects (RFC 8797, section 4), and the inline
/// thresholds and remote invalidation that follow from the two.
///
///     | f6 ab 0e 18 | version 1 | flags: R in bit 0 | send size | receive size |      a size is its KiB less 1
///
/// Owns: nothing. rdma_link sends ours, and keeps the agreement in its connection_info.
/// Invariant: a threshold is at most the sender's send size and the receiver's receive size, and at least 1 KiB.
/// Ends: with its connection. The next one starts from the options again, never from the last agreement.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace rpcrdma::detail {

/// The defaults are what a peer that says nothing is taken to mean (section 5.1).
struct private_data {
    std::uint32_t send_bytes = 1024;
    std::uint32_t receive_bytes = 1024;
    bool remote_invalidation = false;

    bool operator==(const private_data&) const = default;
};

/// The sizes are from 1 KiB to 256 KiB, and are rounded down.
std::array<std::byte, 8> encode_private_data(const private_data& ours) noexcept;
/// Finds the first whole record of a known version, at any offset (section 5.2).
private_data decode_private_data(std::span<const std::byte> received) noexcept;

/// What holds for one connection.
struct agreement {
    std::uint32_t send_threshold = 1024;
    std::uint32_t receive_threshold = 1024;
    bool remote_invalidation = false;

    bool operator==(const agreement&) const = default;
};

agreement negotiate(const private_data& ours, const private_data& theirs) noexcept;

}  // namespace rpcrdma::detail
