#pragma once
/// Rows of XDR words, in memory that is known to be large enough.

#include <rpcrdma/xdr/wire.hpp>

namespace rpcrdma::detail {

inline std::uint32_t word_at(const std::byte* row, std::size_t index) noexcept {
    return xdr::load<std::uint32_t>(row + index * xdr::word_bytes);
}

/// Returns the address after them.
template <class... Words>
std::byte* put_words(std::byte* to, Words... words) noexcept {
    ((to = xdr::store(to, static_cast<std::uint32_t>(words))), ...);
    return to;
}

}  // namespace rpcrdma::detail
