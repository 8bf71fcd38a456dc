#pragma once
/// libtirpc's streams over our buffer and our decoder.
///
/// A routine does not say which of its opaques it is at. But it passes the address of each one's data, which is in its
/// structure by then, also when it decodes. So a DDP-eligible item is known by that address.

#include <rpcrdma/xdr/decoder.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <rpc/xdr.h>

#include <optional>
#include <span>
#include <vector>

namespace rpcrdma::detail {

/// The eligible items of one structure, which are met in order.
class item_finder {
public:
    item_finder() noexcept = default;
    item_finder(const void* value, std::span<const std::size_t> offsets) noexcept : value_{value}, offsets_{offsets} {}

    /// If `data` is an item's, moves past it and returns how many items before it were empty or absent, and so never
    /// met.
    [[nodiscard]] std::optional<std::size_t> find(const void* data) noexcept;
    [[nodiscard]] std::size_t left() const noexcept { return offsets_.size(); }

private:
    const void* value_ = nullptr;
    std::span<const std::size_t> offsets_;
};

/// Writes all but the eligible items into one block, so that a routine can go back and patch what it wrote.
class tirpc_writer {
public:
    /// The block comes from `memory`, which must outlive the writer, or else from the heap.
    explicit tirpc_writer(item_finder items = {}, const xdr::pool* memory = nullptr) noexcept;
    tirpc_writer(const tirpc_writer&) = delete;
    tirpc_writer& operator=(const tirpc_writer&) = delete;

    [[nodiscard]] XDR* stream() noexcept { return &stream_; }
    /// Returns everything before the stream's position. The buffer borrows the items' data.
    [[nodiscard]] xdr::buffer finish() const;

private:
    /// An item that is left out of the block at that offset.
    struct hole {
        std::size_t offset;
        std::span<const std::byte> data;
    };

    static tirpc_writer& of(XDR* stream) noexcept { return *static_cast<tirpc_writer*>(stream->x_private); }
    [[nodiscard]] std::byte* advance(std::size_t size, bool is_overwritten = false) noexcept;
    [[nodiscard]] bool put(std::span<const std::byte> data) noexcept;
    [[nodiscard]] std::size_t position() const noexcept;
    [[nodiscard]] bool move_to(std::size_t position) noexcept;

    static const XDR::xdr_ops operations;

    XDR stream_;
    item_finder items_;
    const xdr::pool* memory_;
    xdr::bytes block_;
    std::size_t next_ = 0;
    std::size_t written_ = 0;  // The block holds nothing beyond this.
    std::vector<hole> holes_;
    std::size_t pad_owed_ = 0;  // The pad of the last item, which the routine is about to write.
};

class tirpc_reader {
public:
    /// With `takes_any_chunk`, whatever opaque meets a Read chunk counts as eligible.
    explicit tirpc_reader(xdr::decoder& in, item_finder items = {}, bool takes_any_chunk = false) noexcept;
    tirpc_reader(const tirpc_reader&) = delete;
    tirpc_reader& operator=(const tirpc_reader&) = delete;

    [[nodiscard]] XDR* stream() noexcept { return &stream_; }
    /// Skips the Write chunks of the items that the routine never reached.
    void finish() noexcept;

private:
    static tirpc_reader& of(XDR* stream) noexcept { return *static_cast<tirpc_reader*>(stream->x_private); }
    [[nodiscard]] const std::byte* words(std::size_t size) noexcept;
    [[nodiscard]] bool get(std::span<std::byte> to) noexcept;

    static const XDR::xdr_ops operations;

    XDR stream_;
    xdr::decoder& in_;
    item_finder items_;
    bool takes_any_chunk_;
    std::size_t position_ = 0;
    /// The decoder takes whole words, and this is what the routine has not yet read of the last word.
    std::span<const std::byte> spare_;
};

}  // namespace rpcrdma::detail
