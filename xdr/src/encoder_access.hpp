#pragma once

#include <rpcrdma/xdr/encoder.hpp>

namespace rpcrdma::detail {

/// The library's way into an encoder.
struct encoder_access {
    /// All that has been encoded, if it is known to lie in one run, with no eligible item and no error. Else empty.
    static std::span<const std::byte> flat(const xdr::encoder& out) noexcept {
        return out.is_flat_ ? std::span{out.open_, out.next_} : std::span<std::byte>{};
    }
};

}  // namespace rpcrdma::detail
