#include "xdr/src/piped.hpp"

#include <rpcrdma/xdr/encoder.hpp>

#include <algorithm>

namespace rpcrdma::xdr {
namespace {

// Blocks grow fast, because each is a piece and may cost a segment.
constexpr std::size_t first_block_bytes = 1024;
constexpr std::size_t block_growth = 8;
constexpr std::size_t max_spare_block_bytes = 256 * 1024;
constexpr std::size_t max_kept_block_bytes = 8 * 1024;
/// Below this a copy is cheaper than another piece.
constexpr std::size_t min_referred_bytes = 256;

/// A pool that is full must not keep an error from being sent, so one small block may come from the heap.
bytes take_block(const pool& scratch, std::size_t size) {
    if (size > first_block_bytes) { return scratch.take(size); }
    std::optional<bytes> block = scratch.try_take(size);
    return block ? std::move(*block) : bytes::allocate(size);
}

}  // namespace

void encoder::put_fixed(std::span<const std::byte> data) {
    const auto room = reserve(padded(data.size()));
    std::fill(std::ranges::copy(data, room.begin()).out, room.end(), std::byte{0});
}

void encoder::put_opaque(std::span<const std::byte> data, std::uint32_t bound, placement place) {
    if (!put_length(data.size(), bound)) { return; }
    const std::size_t position = size();
    put_fixed(data);
    if (place == placement::eligible) { mark(position, data.size()); }
}

void encoder::put_opaque(std::span<const bytes> pieces, std::uint32_t bound, placement place) {
    std::size_t length = 0;
    for (const bytes& piece : pieces) { length += piece.size(); }
    if (!put_length(length, bound)) { return; }
    const std::size_t position = size();
    for (const bytes& piece : pieces) { put_piece(piece); }
    put_pad(length);
    if (place == placement::eligible) { mark(position, length); }
}

void encoder::put_opaque(const file_piece& piece, std::uint32_t bound, placement place) {
    if (piece.parts_.empty() && piece.size() > 0) {
        fail(errc::bad_value);
        return;
    }
    put_opaque(std::span<const bytes>{piece.parts_.data(), piece.parts_.size()}, bound, place);
    piece.parts_.clear();
}

void encoder::put_encoded(const buffer& encoded) {
    if (encoded.size() % word_bytes != 0) {
        fail(errc::truncated);
        return;
    }
    const std::size_t start = size();
    for (const bytes& piece : encoded.pieces()) { put_piece(piece); }
    for (const buffer::item& item : encoded.items()) { mark(start + item.position, item.length); }
}

void encoder::roll_back(checkpoint point) {
    if (point.size >= out_.size() && point.size <= size()) {
        next_ = open_ + (point.size - out_.size());
    } else {
        seal();
    }
    out_.truncate(point.size, point.items);
}

void encoder::read_pipes() const noexcept {
    for (const bytes& piece : out_.pieces()) { detail::read_pipe(piece); }
}

void encoder::reset_fully() noexcept {
    out_.clear();
    error_.clear();
    is_flat_ = true;
    if (!block_.unique() || block_.size() > max_kept_block_bytes) { block_ = {}; }
    open_ = next_ = block_.data();
}

void encoder::grow(std::size_t size) {
    seal();
    // Room for a few words after a large item saves a piece for the tail.
    const std::size_t wanted = std::max(
        std::clamp(block_.size() * block_growth, first_block_bytes, max_spare_block_bytes), size + min_referred_bytes);
    block_ = scratch_ ? take_block(*scratch_, wanted) : bytes::allocate(wanted);
    open_ = next_ = block_.data();
}

bool encoder::put_length(std::size_t length, std::uint32_t bound) {
    if (length > bound) {
        fail(errc::too_long);
        return false;
    }
    put_u32(static_cast<std::uint32_t>(length));
    return true;
}

void encoder::put_piece(const bytes& piece) {
    if (piece.size() < min_referred_bytes || (piece.owner() == nullptr && borrowed_ == borrowed_memory::copy)) {
        std::ranges::copy(piece, reserve(piece.size()).begin());
        return;
    }
    seal();
    out_.append(piece);
}

void encoder::put_pad(std::size_t length) { std::ranges::fill(reserve(pad_after(length)), std::byte{0}); }

void encoder::mark(std::size_t position, std::size_t length) {
    seal();
    out_.mark_eligible(position, length);
}

}  // namespace rpcrdma::xdr
