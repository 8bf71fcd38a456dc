#pragma once

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/error.hpp>
#include <rpcrdma/xdr/message.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <cstdint>
#include <span>

namespace rpcrdma::xdr {

template <class T>
struct codec;

/// Reads XDR that may be hostile. The first failure sticks, and from then on all that is read is zero or empty, so
/// check once at the end, and in any loop. The input must outlive the decoder and every view that it returns.
/// Only get_rest(), get_pieces() and codecs that fill containers throw, with std::bad_alloc. It is for one thread at a
/// time.
class RPCRDMA_API decoder {
public:
    /// How deeply arrays, lists and pointers may nest.
    static constexpr int max_depth = 64;

    explicit decoder(const bytes& stream) noexcept : stream_{&stream}, next_{stream.data()} {}
    explicit decoder(const message& input) noexcept
        : stream_{&input.stream}, next_{input.stream.data()}, items_{input.items.data(), input.items.size()} {}
    explicit decoder(bytes&&) = delete;
    explicit decoder(message&&) = delete;

    template <class T>
    void get(T& value) {
        codec<T>::decode(*this, value);
    }
    template <class T>
    [[nodiscard]] T get() {
        T value{};
        get(value);
        return value;
    }
    [[nodiscard]] std::uint32_t get_u32() noexcept { return get_integer<std::uint32_t>(); }
    [[nodiscard]] std::uint64_t get_u64() noexcept { return get_integer<std::uint64_t>(); }
    [[nodiscard]] bool get_bool() noexcept {
        const std::uint32_t word = get_u32();
        if (word > 1) [[unlikely]] { fail(errc::bad_boolean); }
        return word == 1;
    }

    /// Reads fixed-length opaque data.
    [[nodiscard]] std::span<const std::byte> get_fixed(std::size_t size) noexcept {
        if (size > remaining() || padded(size) > remaining()) [[unlikely]] {
            fail(errc::truncated);
            return {};
        }
        return {std::exchange(next_, next_ + padded(size)), size};
    }
    /// Reads variable-length opaque data or a string, as a view.
    [[nodiscard]] std::span<const std::byte> get_view(std::uint32_t bound = unbounded) noexcept {
        return get_fixed(get_length(bound));
    }
    /// Reads as get_view() does, with shared ownership and no copy. A DDP-eligible item comes from its chunk, if it has
    /// one.
    [[nodiscard]] bytes get_opaque(std::uint32_t bound = unbounded, placement place = placement::in_stream) noexcept;
    /// Reads the data of a DDP-eligible item whose length word has been read already.
    [[nodiscard]] bytes get_item_data(std::uint32_t length) noexcept;
    /// Reads as get_opaque() does, and leaves a scattered Read chunk in its pieces. None of them is empty.
    [[nodiscard]] std::vector<bytes> get_pieces(std::uint32_t bound = unbounded,
                                                placement place = placement::in_stream);
    /// Passes over a DDP-eligible opaque or string, and returns its length.
    std::size_t skip_item() noexcept;
    /// Reads the length of an array whose elements take a word or more, and checks it against the bytes that remain.
    [[nodiscard]] std::uint32_t get_count(std::uint32_t bound = unbounded) noexcept;
    /// Returns all that is left, undecoded.
    [[nodiscard]] message get_rest();
    /// Skips a Write chunk that encoder::skip_chunk() left unused.
    void skip_chunk() noexcept;

    /// Runs `decode` one level deeper. A codec that can reach itself must go through this.
    template <class Function>
    void nested(Function decode) {
        if (depth_ == max_depth) {
            fail(errc::too_deep);
            return;
        }
        ++depth_;
        decode();
        --depth_;
    }

    [[nodiscard]] std::size_t offset() const noexcept { return static_cast<std::size_t>(next_ - stream_->data()); }
    [[nodiscard]] std::size_t remaining() const noexcept { return static_cast<std::size_t>(stream_->end() - next_); }

    /// Records a failure. A codec calls this for a value that it cannot accept.
    void fail(std::error_code cause) noexcept;
    [[nodiscard]] bool ok() const noexcept { return !error_; }
    /// Returns the first failure. A Read chunk that no DDP-eligible item took is a failure (RFC 8166, section 6.1).
    /// Bytes left in the stream are not.
    [[nodiscard]] std::error_code finish() noexcept {
        if (!items_.empty() && items_.front().via == placed_item::route::read_chunk) { fail(errc::chunk_not_eligible); }
        return error_;
    }

private:
    template <class Integer>
    Integer get_integer() noexcept {
        if (remaining() < sizeof(Integer)) [[unlikely]] {
            fail(errc::truncated);
            return 0;
        }
        return load<Integer>(std::exchange(next_, next_ + sizeof(Integer)));
    }
    std::uint32_t get_length(std::uint32_t bound) noexcept {
        const std::uint32_t length = get_u32();
        if (length <= bound) [[likely]] { return length; }
        fail(errc::too_long);
        return 0;
    }
    [[nodiscard]] bool is_at_scattered_chunk() const noexcept;
    [[nodiscard]] bool check_length(const placed_item& chunk, std::uint32_t length) noexcept;
    const placed_item* take_item() noexcept;
    bytes slice_stream(std::uint32_t length) noexcept;

    const bytes* stream_;
    const std::byte* next_;
    std::span<const placed_item> items_;
    std::error_code error_;
    int depth_ = 0;
};

}  // namespace rpcrdma::xdr
