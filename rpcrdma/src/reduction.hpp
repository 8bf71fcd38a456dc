#pragma once
/// Reduction: takes DDP-eligible items out of an XDR stream (RFC 8166, section 3.4.1). A message is under 4 GiB by now.

#include "xdr/src/cursor.hpp"

#include <rpcrdma/xdr/buffer.hpp>

#include <span>

namespace rpcrdma::detail {

inline cursor all_of(const xdr::buffer& message) noexcept {
    return {message.pieces(), 0, static_cast<std::uint32_t>(message.size())};
}

inline cursor data_of(const xdr::buffer& message, const xdr::buffer::item& item) noexcept {
    return {message.pieces(), item.position, static_cast<std::uint32_t>(item.length)};
}

/// Makes `reduced` the message without the data and pads of `moved`, which are in order. No byte is copied.
void reduce(const xdr::buffer& message, std::span<const xdr::buffer::item> moved, xdr::buffer& reduced);

}  // namespace rpcrdma::detail
