#pragma once

#include <rpcrdma/xdr/wire.hpp>

#include <array>
#include <span>

namespace rpcrdma::detail {

/// Returns the zero bytes that pad `size` bytes of XDR data. They are static, so a buffer may borrow them.
inline std::span<const std::byte> pad_for(std::size_t size) noexcept {
    static constexpr std::array<std::byte, xdr::word_bytes> zeros{};
    return std::span{zeros}.first(xdr::pad_after(size));
}

}  // namespace rpcrdma::detail
