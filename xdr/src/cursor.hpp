#pragma once
/// The cursor: walks a scatter buffer once, and yields each run that a device can register as one segment. No array of
/// segments is built in between. Linux's counterpart is rpcrdma_convert_iovs().
///
/// Owns: nothing. It is 16 bytes, is copied freely, and the list of pieces must outlive it.
/// Invariant: while a byte remains, offset_ < piece_->size(), so no run is ever empty.
/// Ends: it is done exactly when no byte remains.

#include <rpcrdma/xdr/bytes.hpp>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>

namespace rpcrdma::detail {

/// Which pieces of memory a device can put under one rkey.
enum class joining : std::uint8_t {
    touching,    ///< Pieces whose addresses touch, which is all that ibv_reg_mr() can do.
    page_seams,  ///< Those, and a piece that ends on a page boundary with one that starts on another.
    any,
};

struct run_limits {
    joining joins = joining::touching;
    /// The page size, which is a power of two.
    std::uint32_t page_bytes = 4096;
    /// How many pages one run may touch, which is at least 1.
    std::uint32_t max_pages = std::numeric_limits<std::uint32_t>::max();
};

/// A range of bytes in a list of pieces, consumed from the front. The list must hold no empty piece.
class cursor {
public:
    cursor() noexcept = default;
    /// Covers the `length` bytes from `position` on, which must all exist.
    cursor(std::span<const xdr::bytes> pieces, std::size_t position, std::uint32_t length) noexcept
        : piece_{pieces.data()}, remaining_{length} {
        if (length == 0) { return; }
        for (; position >= piece_->size(); ++piece_) { position -= piece_->size(); }
        offset_ = static_cast<std::uint32_t>(position);
    }
    /// Covers all of one piece.
    explicit cursor(const xdr::bytes& piece) noexcept
        : piece_{&piece}, remaining_{static_cast<std::uint32_t>(piece.size())} {}
    explicit cursor(xdr::bytes&&) = delete;

    [[nodiscard]] bool done() const noexcept { return remaining_ == 0; }
    [[nodiscard]] std::uint32_t remaining() const noexcept { return remaining_; }

    /// Returns the piece that holds the next byte.
    [[nodiscard]] const xdr::bytes& piece() const noexcept {
        assert(!done());
        return *piece_;
    }
    /// Returns the bytes that come next, as far as they lie in one piece.
    [[nodiscard]] std::span<std::byte> front() const noexcept {
        return {piece().data() + offset_, std::min<std::size_t>(piece_->size() - offset_, remaining_)};
    }
    /// Returns front() and moves past it.
    std::span<std::byte> next() noexcept {
        const auto span = front();
        remaining_ -= static_cast<std::uint32_t>(span.size());
        offset_ = 0;
        ++piece_;
        return span;
    }

    /// Moves past `length` bytes, and returns them as a range of their own.
    cursor take(std::uint32_t length) noexcept;
    /// Takes the longest run that a device with these limits can register as one segment. It is never empty.
    cursor take_run(const run_limits& limits) noexcept;

    /// Counts the runs that take_run() would yield.
    [[nodiscard]] std::size_t count_runs(const run_limits& limits) const noexcept;
    /// Copies all that remains, and returns the address after it.
    std::byte* copy_to(std::byte* to) const noexcept {
        for (cursor rest = *this; !rest.done();) { to = std::ranges::copy(rest.next(), to).out; }
        return to;
    }

private:
    const xdr::bytes* piece_ = nullptr;
    std::uint32_t offset_ = 0;
    std::uint32_t remaining_ = 0;
};

static_assert(sizeof(cursor) <= 16);

}  // namespace rpcrdma::detail
