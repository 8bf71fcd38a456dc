#pragma once
/// What the targets share.

#include <cstddef>
#include <span>
#include <stdexcept>
#include <utility>

namespace rpcrdma::fuzz {

using input = std::span<const std::byte>;

inline void insist(bool true_of_it, const char* otherwise) {
    if (!true_of_it) { throw std::logic_error{otherwise}; }
}

/// 0 if there is none.
inline std::size_t take_byte(input& bytes) {
    if (bytes.empty()) { return 0; }
    return std::to_integer<std::size_t>(std::exchange(bytes, bytes.subspan(1)).front());
}

}  // namespace rpcrdma::fuzz
