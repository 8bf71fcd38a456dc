#pragma once
/// What the two sides tell each other while they connect (RFC 8797).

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
