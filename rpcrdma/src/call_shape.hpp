#pragma once

#include <rpcrdma/procedure.hpp>
#include <rpcrdma/xdr/bytes.hpp>

#include <span>

namespace rpcrdma::detail {

/// What a transport must know of a call besides its bytes.
struct call_shape {
    std::uint32_t xid = 0;
    /// The most that the reply can hold. `other_bytes` counts the RPC header too.
    reply_bound reply;
    /// The caller's buffers for its DDP-eligible results. Each that is not empty holds that result's bound.
    std::span<const xdr::bytes> into;
    /// Whether DDP-eligible items may leave the XDR stream for chunks of their own.
    bool placement = true;
};

}  // namespace rpcrdma::detail
