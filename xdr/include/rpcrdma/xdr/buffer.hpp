#pragma once

#include <rpcrdma/xdr/bytes.hpp>

#include <boost/container/small_vector.hpp>

#include <cstddef>
#include <span>

namespace rpcrdma::xdr {

/// Whether an opaque or string is DDP-eligible, and so may travel in a chunk of its own (RFC 8166, section 3.4.2).
enum class placement { in_stream, eligible };

/// Encoded XDR on its way out: a list of pieces, none of them empty, and the items in it that are eligible for
/// direct data placement (DDP-eligible). Copies share the pieces' memory, which must not change while it is being sent.
/// Growing it may throw std::bad_alloc. It is for one thread at a time.
class RPCRDMA_API buffer {
public:
    /// The data of one opaque or string, without the length word before it or the pad after it.
    struct item {
        std::size_t position = 0;
        std::size_t length = 0;

        bool operator==(const item&) const = default;
    };

    buffer() noexcept = default;
    explicit buffer(bytes piece) { append(std::move(piece)); }

    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] std::span<const bytes> pieces() const noexcept { return {pieces_.data(), pieces_.size()}; }
    /// Returns the items in stream order. In a reply each takes the next Write chunk, so an empty item skips a chunk.
    [[nodiscard]] std::span<const item> items() const noexcept { return {items_.data(), items_.size()}; }

    void append(bytes piece) {
        if (piece.empty()) { return; }
        const std::size_t length = piece.size();
        pieces_.push_back(std::move(piece));
        size_ += length;
    }
    /// Throws std::invalid_argument unless the range starts on a word after the last item, and lies in the buffer
    /// together with its pad.
    void mark_eligible(std::size_t position, std::size_t length);

    /// Keeps the first `size` bytes, and those of the first `items` items that lie within them.
    void truncate(std::size_t size, std::size_t items) noexcept;
    void clear() noexcept {
        pieces_.clear();
        items_.clear();
        size_ = 0;
    }

    /// Returns the contents in one piece, which is a copy unless the buffer is one piece already.
    [[nodiscard]] bytes flatten() const;
    /// Returns a copy on the heap with the same items, which holds on to no memory of a pool's or of the application's.
    [[nodiscard]] buffer clone() const;

private:
    friend class encoder;

    /// Grows the last piece over the `size` bytes at `data`, if they follow it in the same storage.
    bool extend(storage* owner, const std::byte* data, std::size_t size) noexcept {
        if (pieces_.empty() || pieces_.back().owner() != owner || pieces_.back().end() != data) { return false; }
        bytes& last = pieces_.back();
        last = {*owner, {last.data(), last.size() + size}};
        size_ += size;
        return true;
    }

    boost::container::small_vector<bytes, 3> pieces_;
    boost::container::small_vector<item, 1> items_;
    std::size_t size_ = 0;
};

}  // namespace rpcrdma::xdr
