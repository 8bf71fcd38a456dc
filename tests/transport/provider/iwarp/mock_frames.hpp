#pragma once
/// iWARP written out by hand, with a CRC routine of its own.

#include "tests/support/words.hpp"

#include <array>

namespace rpcrdma::test {

// The two control bytes of a last segment.
inline constexpr std::uint32_t op_write = 0xc140, op_read_request = 0x4141, op_read_response = 0xc142, op_send = 0x4143,
                               op_send_invalidate = 0x4144, op_terminate = 0x4147;
inline constexpr std::uint32_t last_bit = 0x4000;

inline std::uint32_t plain_crc32c(std::span<const std::byte> data) {
    static const auto table = [] {
        std::array<std::uint32_t, 256> made{};
        for (std::uint32_t index = 0; index < made.size(); ++index) {
            made[index] = index;
            for (int bit = 0; bit < 8; ++bit) { made[index] = made[index] >> 1U ^ (made[index] % 2 * 0x82f63b78); }
        }
        return made;
    }();
    std::uint32_t crc = ~0U;
    const std::uint32_t* entries = table.data();
    for (const std::byte *next = data.data(), *end = next + data.size(); next != end; ++next) {
        crc = crc >> 8U ^ entries[(crc ^ static_cast<std::uint32_t>(*next)) & 0xffU];
    }
    return ~crc;
}

inline blob fpdu(std::uint32_t control, const words& fields, std::span<const std::byte> payload, bool crc = false) {
    blob frame =
        to_bytes(words{static_cast<std::uint32_t>(2 + 4 * fields.size() + payload.size()) << 16U | control} + fields);
    frame.insert(frame.end(), payload.begin(), payload.end());
    frame.resize((frame.size() + 3) / 4 * 4);
    const blob sum = to_bytes({crc ? plain_crc32c(frame) : 0});
    frame.insert(frame.end(), sum.rbegin(), sum.rend());
    return frame;
}

inline blob send_frame(std::uint32_t sequence, std::span<const std::byte> payload, bool crc = false) {
    return fpdu(op_send, {0, 0, sequence, 0}, payload, crc);
}

inline blob tagged_frame(std::uint32_t control, std::uint32_t stag, std::uint64_t offset,
                         std::span<const std::byte> payload, bool crc = false) {
    return fpdu(control, words{stag} + hyper(offset), payload, crc);
}

/// Into the sink 0x77 at 0x1000.
inline blob read_request_frame(std::uint32_t sequence, std::uint32_t length, std::uint32_t stag, std::uint64_t offset) {
    return fpdu(op_read_request, {0, 1, sequence, 0}, to_bytes(words{0x77, 0, 0x1000, length, stag} + hyper(offset)));
}

/// Cuts whole frames apart.
inline std::vector<blob> frames_of(std::span<const std::byte> bytes) {
    std::vector<blob> frames;
    while (!bytes.empty()) {
        const std::size_t size =
            std::min<std::size_t>((2 + (to_words(bytes.first(2))[0] >> 16U) + 3) / 4 * 4 + 4, bytes.size());
        frames.emplace_back(bytes.data(), bytes.data() + size);
        bytes = bytes.subspan(size);
    }
    return frames;
}

}  // namespace rpcrdma::test
