#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>
#include <stdexcept>

namespace rpcrdma::xdr {
namespace {

std::size_t end_of(const buffer::item& item) noexcept { return item.position + padded(item.length); }

}  // namespace

void buffer::mark_eligible(std::size_t position, std::size_t length) {
    const bool inside = position <= size_ && length <= size_ && padded(length) <= size_ - position;
    const bool in_order = items_.empty() || position >= end_of(items_.back());
    if (!inside || !in_order || position % word_bytes != 0) {
        throw std::invalid_argument{"rpcrdma::xdr::buffer::mark_eligible: an item must start on a word after the "
                                    "last one, and lie in the buffer together with its pad"};
    }
    items_.push_back({position, length});
}

void buffer::truncate(std::size_t size, std::size_t items) noexcept {
    while (size_ > size) {
        bytes& last = pieces_.back();
        const std::size_t cut = std::min(last.size(), size_ - size);
        last.truncate(last.size() - cut);
        size_ -= cut;
        if (last.empty()) { pieces_.pop_back(); }
    }
    while (items_.size() > items || (!items_.empty() && end_of(items_.back()) > size_)) { items_.pop_back(); }
}

bytes buffer::flatten() const {
    if (pieces_.size() == 1) { return pieces_.front(); }
    bytes whole = bytes::allocate(size_);
    std::byte* next = whole.data();
    for (const bytes& piece : pieces_) { next = std::ranges::copy(piece, next).out; }
    return whole;
}

buffer buffer::clone() const {
    buffer copy{pieces_.size() == 1 ? bytes::copy_of(pieces_.front().span()) : flatten()};
    copy.items_ = items_;
    return copy;
}

}  // namespace rpcrdma::xdr
