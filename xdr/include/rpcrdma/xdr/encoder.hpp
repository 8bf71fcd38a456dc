#pragma once

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/error.hpp>
#include <rpcrdma/xdr/file_piece.hpp>
#include <rpcrdma/xdr/pool.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <cstdint>
#include <optional>
#include <span>

namespace rpcrdma::detail {
struct encoder_access;
}

namespace rpcrdma::xdr {

/// How a type is encoded and decoded: the one point of customisation. See codec.hpp.
template <class T>
struct codec;

/// What an encoder does with `bytes` that have no owner.
enum class borrowed_memory { refer, copy };

/// Builds a buffer. Words and small items go into scratch blocks; large `bytes` are referred to and never copied.
/// The first failure sticks, so check error() once at the end. Any function that is not noexcept may throw
/// std::bad_alloc. It is for one thread at a time.
class RPCRDMA_API encoder {
public:
    /// A word whose value is known only later. It is valid until the encoder is reset, or rolled back past it.
    class placeholder {
    public:
        void set(std::uint32_t value) const noexcept { store(word_, value); }

    private:
        friend class encoder;
        explicit placeholder(std::byte* word) noexcept : word_{word} {}
        std::byte* word_;
    };

    /// A position that save() returns and roll_back() takes.
    struct checkpoint {
        std::size_t size = 0;
        std::size_t items = 0;
    };

    /// Takes its scratch from the heap.
    encoder() noexcept = default;
    encoder(pool scratch, borrowed_memory borrowed) noexcept : scratch_{std::move(scratch)}, borrowed_{borrowed} {}
    encoder(const encoder&) = delete;
    encoder& operator=(const encoder&) = delete;

    template <class T>
    void put(const T& value) {
        codec<T>::encode(*this, value);
    }
    void put_u32(std::uint32_t value) { store(reserve(sizeof value).data(), value); }
    void put_u64(std::uint64_t value) { store(reserve(sizeof value).data(), value); }

    /// Writes fixed-length opaque data: a copy of the bytes, then the pad.
    void put_fixed(std::span<const std::byte> data);
    /// Writes variable-length opaque data or a string: the length, a copy of the bytes, then the pad.
    void put_opaque(std::span<const std::byte> data, std::uint32_t bound = unbounded,
                    placement place = placement::in_stream);
    /// Writes one opaque from one or more pieces, without a copy. They must not change until the message has been sent.
    void put_opaque(std::span<const bytes> pieces, std::uint32_t bound = unbounded,
                    placement place = placement::in_stream);
    /// Writes one opaque from a file, which uses the piece up.
    void put_opaque(const file_piece& piece, std::uint32_t bound = unbounded, placement place = placement::in_stream);
    /// Writes XDR that is already encoded, with its DDP-eligible items. Fails unless it is a whole number of words.
    void put_encoded(const buffer& encoded);
    /// Leaves the next Write chunk unused, for a result that turned out to have no data (RFC 8267, section 6.4.1).
    void skip_chunk() { mark(size(), 0); }

    /// Returns `size` contiguous bytes for the caller to fill. The stream must end up a whole number of words.
    [[nodiscard]] std::span<std::byte> reserve(std::size_t size) {
        if (size > static_cast<std::size_t>(block_.end() - next_)) [[unlikely]] { grow(size); }
        return {std::exchange(next_, next_ + size), size};
    }
    /// Writes a zero for now.
    [[nodiscard]] placeholder reserve_u32() {
        const placeholder later{reserve(word_bytes).data()};
        later.set(0);
        return later;
    }

    [[nodiscard]] std::size_t size() const noexcept { return out_.size() + static_cast<std::size_t>(next_ - open_); }
    [[nodiscard]] checkpoint save() const noexcept { return {size(), out_.items().size()}; }
    /// Takes back all that came after `point`, as for a directory entry that does not fit.
    void roll_back(checkpoint point);

    /// Records a failure. A codec calls this for a value that has no XDR form.
    void fail(std::error_code cause) noexcept {
        is_flat_ = false;
        if (!error_) { error_ = cause; }
    }
    [[nodiscard]] std::error_code error() const noexcept { return error_; }

    /// Returns what has been encoded. The reference is valid until the encoder is used again; a copy stays valid.
    [[nodiscard]] const buffer& finish() {
        seal();
        if (out_.size() >= min_piped_bytes) [[unlikely]] { read_pipes(); }
        return out_;
    }
    /// Starts again, and keeps a small block of scratch if nothing else refers to it.
    void reset() noexcept {
        if (!is_flat_) {
            reset_fully();
            return;
        }
        next_ = open_;
    }

private:
    friend struct detail::encoder_access;

    /// No smaller part of a file_piece lies in a pipe.
    static constexpr std::size_t min_piped_bytes = 64 * 1024;

    void read_pipes() const noexcept;
    void reset_fully() noexcept;
    void seal() {
        is_flat_ = false;
        if (open_ == next_) { return; }
        const auto size = static_cast<std::size_t>(next_ - open_);
        if (!out_.extend(block_.owner(), open_, size)) {
            out_.append(block_.slice(static_cast<std::size_t>(open_ - block_.data()), size));
        }
        open_ = next_;
    }
    void grow(std::size_t size);
    bool put_length(std::size_t length, std::uint32_t bound);
    void put_piece(const bytes& piece);
    void put_pad(std::size_t length);
    void mark(std::size_t position, std::size_t length);

    buffer out_;
    bytes block_;
    std::byte* open_ = nullptr;  // [open_, next_) of the block is written, but is not yet a piece of out_.
    std::byte* next_ = nullptr;
    bool is_flat_ = true;  // Since the last reset, the encoder has only written into the block that it had.
    std::error_code error_;
    std::optional<pool> scratch_;
    borrowed_memory borrowed_ = borrowed_memory::refer;
};

}  // namespace rpcrdma::xdr
