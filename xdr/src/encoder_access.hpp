#pragma once

#include <rpcrdma/xdr/encoder.hpp>

namespace rpcrdma::detail {

/// The library's access to the private members of an encoder.
struct encoder_access {
    /// Returns all that has been encoded, if it is known to lie in one run, with no DDP-eligible item and no error.
    /// Otherwise the result is empty.
    static std::span<const std::byte> flat(const xdr::encoder& out) noexcept {
        return out.is_flat_ ? std::span{out.open_, out.next_} : std::span<std::byte>{};
    }

    /// Works as finish() does, but leaves piped pieces as they are, for a caller who knows of them. See piped.hpp.
    static const xdr::buffer& finish_piped(xdr::encoder& out) {
        out.seal();
        return out.out_;
    }
    static constexpr std::size_t min_piped_bytes = xdr::encoder::min_piped_bytes;
};

}  // namespace rpcrdma::detail
