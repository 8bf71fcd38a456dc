#pragma once
/// XDR's units: big-endian words, and data padded to a multiple of four bytes (RFC 4506, section 3).

#include <boost/endian/conversion.hpp>

#include <cstddef>
#include <cstdint>
#include <limits>

namespace rpcrdma::xdr {

inline constexpr std::size_t word_bytes = 4;

/// The bound of `opaque<>`, `string<>` and `T<>`.
inline constexpr std::uint32_t unbounded = std::numeric_limits<std::uint32_t>::max();

constexpr std::size_t pad_after(std::size_t size) noexcept { return (word_bytes - size % word_bytes) % word_bytes; }
constexpr std::size_t padded(std::size_t size) noexcept { return (size + word_bytes - 1) & ~(word_bytes - 1); }

/// Reads a big-endian integer at any alignment.
template <class Integer>
Integer load(const std::byte* from) noexcept {
    return boost::endian::endian_load<Integer, sizeof(Integer), boost::endian::order::big>(
        reinterpret_cast<const unsigned char*>(from));
}

/// Writes a big-endian integer at any alignment, and returns the address after it.
template <class Integer>
std::byte* store(std::byte* to, Integer value) noexcept {
    boost::endian::endian_store<Integer, sizeof(Integer), boost::endian::order::big>(
        reinterpret_cast<unsigned char*>(to), value);
    return to + sizeof(Integer);
}

}  // namespace rpcrdma::xdr
