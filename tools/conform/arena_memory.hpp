#pragma once

#include <rpcrdma/xdr/arena.hpp>

#include <vector>

namespace conform {

namespace xdr = rpcrdma::xdr;

/// `size` zeros in an arena of their own, which any device can pin and which dies with its last slice.
inline xdr::bytes arena_memory(std::size_t size) {
    const auto memory = std::make_shared<std::vector<std::byte>>(size);
    return xdr::arena{*memory, [memory] {}}.slice(0, size);
}

}  // namespace conform
