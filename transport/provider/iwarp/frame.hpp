#pragma once
/// An FPDU (RFC 5044, section 4.1) with its DDP and RDMAP header (RFC 5041, section 4; RFC 5040, section 4):
///
///     length (2) | control (2) | STag (4) | tagged offset (8)                   | payload | pad (0-3) | CRC (4)
///                                         | or: queue (4), MSN (4), offset (4)  |

#include "transport/provider/iwarp/fault.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <cstddef>
#include <cstdint>
#include <span>

namespace rpcrdma::detail::iwarp {

enum class operation : std::uint8_t {
    write = 0,
    read_request = 1,
    read_response = 2,
    send = 3,
    send_invalidate = 4,
    send_solicited = 5,
    send_solicited_invalidate = 6,
    terminate = 7,
};

// The bits of the control field.
inline constexpr std::uint16_t tagged_bit = 0x8000;
inline constexpr std::uint16_t last_bit = 0x4000;
inline constexpr std::uint16_t ddp_version_mask = 0x0300;
inline constexpr std::uint16_t ddp_version_1 = 0x0100;
inline constexpr std::uint16_t rdmap_version_mask = 0x00c0;
inline constexpr std::uint16_t rdmap_version_1 = 0x0040;
inline constexpr std::uint16_t operation_mask = 0x000f;

/// The header sizes include the length field, which the length itself does not.
inline constexpr std::uint32_t length_bytes = 2;
inline constexpr std::uint32_t tagged_header_bytes = 16;
inline constexpr std::uint32_t untagged_header_bytes = 20;
inline constexpr std::uint32_t crc_bytes = 4;
inline constexpr std::uint32_t max_trailer_bytes = 3 + crc_bytes;
inline constexpr std::uint32_t read_request_bytes = 28;
/// The largest FPDU that we send: that of the largest ULPDU allowed (RFC 5044, section 3), less what would need a pad.
inline constexpr std::uint32_t max_frame_bytes = 64768 + crc_bytes;
/// Empty messages name this STag, because some cards give a meaning to 0.
inline constexpr std::uint32_t unused_stag = 1;

constexpr bool is_tagged(operation kind) noexcept {
    return kind == operation::write || kind == operation::read_response;
}
constexpr bool invalidates(operation kind) noexcept {
    return kind == operation::send_invalidate || kind == operation::send_solicited_invalidate;
}
constexpr std::uint32_t header_bytes(operation kind) noexcept {
    return is_tagged(kind) ? tagged_header_bytes : untagged_header_bytes;
}
constexpr std::uint32_t queue_of(operation kind) noexcept {
    if (kind == operation::terminate) { return 2; }
    return kind == operation::read_request ? 1 : 0;
}
/// Both headers are whole words, so the payload alone decides the pad.
constexpr std::uint32_t trailer_bytes(std::uint32_t payload_bytes) noexcept {
    return static_cast<std::uint32_t>(xdr::pad_after(payload_bytes)) + crc_bytes;
}

struct frame_header {
    operation kind = operation::send;
    bool last = true;
    std::uint32_t payload_bytes = 0;
    /// The STag that a tagged payload goes to, or that a Send invalidates.
    std::uint32_t stag = 0;
    std::uint32_t sequence = 0;
    /// The tagged offset, or the offset in the message.
    std::uint64_t offset = 0;
};

struct read_request {
    std::uint32_t sink_stag = 0;
    std::uint64_t sink_offset = 0;
    std::uint32_t length = 0;
    std::uint32_t source_stag = 0;
    std::uint64_t source_offset = 0;
};

/// Returns the size of the header at `start`, of which `tagged_header_bytes` must be there.
inline std::uint32_t header_bytes(const std::byte* start) noexcept {
    return (start[length_bytes] & std::byte{0x80}) != std::byte{0} ? tagged_header_bytes : untagged_header_bytes;
}
[[nodiscard]] fault parse_header(const std::byte* from, frame_header& header) noexcept;
/// Both write functions return the address after what they wrote.
inline std::byte* write_header(std::byte* to, const frame_header& header) noexcept {
    const bool tagged = is_tagged(header.kind);
    to = xdr::store(to, static_cast<std::uint16_t>(header_bytes(header.kind) - length_bytes + header.payload_bytes));
    to = xdr::store(to, static_cast<std::uint16_t>((tagged ? tagged_bit : 0) | (header.last ? last_bit : 0) |
                                                   ddp_version_1 | rdmap_version_1 | static_cast<int>(header.kind)));
    to = xdr::store(to, header.stag);
    if (tagged) { return xdr::store(to, header.offset); }
    to = xdr::store(xdr::store(to, queue_of(header.kind)), header.sequence);
    return xdr::store(to, static_cast<std::uint32_t>(header.offset));
}
std::byte* write_read_request(std::byte* to, const read_request& request) noexcept;
read_request parse_read_request(const std::byte* from) noexcept;

/// CRC32c, as RFC 5044, section 4.4 has it.
class checksum {
public:
    void add(std::span<const std::byte> data) noexcept;
    /// Writes the least significant byte first, unlike in every other field.
    void write(std::byte* to) const noexcept;
    [[nodiscard]] bool matches(const std::byte* sent) const noexcept;

private:
    std::uint32_t state_ = ~std::uint32_t{0};
};

}  // namespace rpcrdma::detail::iwarp
