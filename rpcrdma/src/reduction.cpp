#include "rpcrdma/src/reduction.hpp"

#include <rpcrdma/xdr/wire.hpp>

namespace rpcrdma::detail {
namespace {

void append(xdr::buffer& to, cursor range) {
    while (!range.done()) {
        const xdr::bytes& piece = range.piece();
        const auto span = range.next();
        to.append(piece.slice(static_cast<std::size_t>(span.data() - piece.data()), span.size()));
    }
}

}  // namespace

void reduce(const xdr::buffer& message, std::span<const xdr::buffer::item> moved, xdr::buffer& reduced) {
    reduced.clear();
    cursor rest = all_of(message);
    for (const xdr::buffer::item& item : moved) {
        const std::size_t passed = message.size() - rest.remaining();
        append(reduced, rest.take(static_cast<std::uint32_t>(item.position - passed)));
        rest.take(static_cast<std::uint32_t>(xdr::padded(item.length)));
    }
    append(reduced, rest);
}

}  // namespace rpcrdma::detail
