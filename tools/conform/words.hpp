#pragma once
/// Messages written out word by word, so that a peer that checks shares no code, and no mistake, with the library.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace conform {

using blob = std::vector<std::byte>;
using words = std::vector<std::uint32_t>;

inline words operator+(words left, const words& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

inline blob operator+(blob left, const blob& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
}

inline blob to_bytes(const words& message) {
    blob bytes;
    for (const std::uint32_t word : message) {
        for (const unsigned shift : {24U, 16U, 8U, 0U}) { bytes.push_back(static_cast<std::byte>(word >> shift)); }
    }
    return bytes;
}

/// A last word that is cut short is filled with zeros, as by XDR's pad.
inline words to_words(std::span<const std::byte> bytes) {
    words message((bytes.size() + 3) / 4);
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        message[index / 4] |= std::to_integer<std::uint32_t>(bytes[index]) << (24 - 8 * (index % 4));
    }
    return message;
}

inline words hyper(std::uint64_t value) {
    return {static_cast<std::uint32_t>(value >> 32U), static_cast<std::uint32_t>(value)};
}

inline words opaque(std::span<const std::byte> data) {
    return words{static_cast<std::uint32_t>(data.size())} + to_words(data);
}

inline words part(const words& message, std::size_t first, std::size_t count = SIZE_MAX) {
    const auto rest = std::span{message}.subspan(std::min(first, message.size()));
    return {rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(std::min(count, rest.size()))};
}

/// At most `count` bytes, from `first` on.
inline blob slice(const blob& data, std::size_t first, std::size_t count) {
    const auto rest = std::span{data}.subspan(std::min(first, data.size()));
    return {rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(std::min(count, rest.size()))};
}

}  // namespace conform
