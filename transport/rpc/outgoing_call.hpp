#pragma once

#include "rpcrdma/src/call_shape.hpp"

#include <rpcrdma/xdr/encoder.hpp>

namespace rpcrdma::detail {

/// A call as the requester hands it to a channel. It and all that it refers to must live until the channel has ended
/// it, or the requester has abandoned it.
struct outgoing_call {
    explicit outgoing_call(xdr::pool scratch) noexcept : message{std::move(scratch), xdr::borrowed_memory::refer} {}

    /// The whole RPC message, which has no error.
    xdr::encoder message;
    call_shape shape;
    /// The sum of the bounds in `shape.reply`.
    std::uint64_t max_reply_bytes = 0;
    /// The channel's own record of the call.
    void* channel_state = nullptr;
};

}  // namespace rpcrdma::detail
