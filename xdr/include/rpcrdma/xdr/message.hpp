#pragma once

#include <rpcrdma/xdr/bytes.hpp>

#include <boost/container/small_vector.hpp>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace rpcrdma::xdr {

/// The pieces in which a Read chunk has landed, as server_options::scatter_chunk chose them.
struct scattered_chunk {
    std::vector<bytes> pieces = {};
    /// Their copy, which is made when a decoder first needs the data in one piece.
    bytes whole = {};
};

/// How one DDP-eligible item of a message arrived.
struct placed_item {
    enum class route : std::uint8_t {
        /// `data` belongs at `offset` in the stream. It may include its pad.
        read_chunk,
        /// `data` is that of the next eligible result. It may include its pad.
        write_chunk,
        /// The next eligible result is still in the stream. A decoder copies it to `data`, if that is not empty.
        stream,
    };

    bytes data;
    route via = route::stream;
    /// A Read chunk's offset in `message::stream`, and its Position in the whole RPC message.
    std::uint32_t offset = 0;
    std::uint32_t position = 0;
    /// If this is set it has the data, and `data` is empty.
    std::shared_ptr<scattered_chunk> scattered = {};

    [[nodiscard]] std::span<const bytes> pieces() const noexcept {
        return scattered ? std::span<const bytes>{scattered->pieces} : std::span{&data, 1};
    }
    [[nodiscard]] std::size_t size() const noexcept {
        std::size_t total = 0;
        for (const bytes& piece : pieces()) { total += piece.size(); }
        return total;
    }
};

/// A small vector. Most messages have no item, and moving theirs costs next to nothing.
class placed_items : public boost::container::small_vector<placed_item, 1> {
public:
    using small_vector::small_vector;
    placed_items() noexcept {}  // NOLINT(modernize-use-equals-default): that would have `{}` zero its room.
    placed_items(const placed_items&) = default;
    placed_items(placed_items&& other) noexcept {
        if (!other.empty()) [[unlikely]] { take(other); }
    }
    placed_items& operator=(const placed_items&) = default;
    placed_items& operator=(placed_items&& other) noexcept {
        if (!empty() || !other.empty()) [[unlikely]] { take(other); }
        return *this;
    }

private:
    [[gnu::noinline]] void take(placed_items& other) noexcept { small_vector::operator=(std::move(other)); }
};

/// Encoded XDR as it arrived: the reduced stream, and the items that were taken out of it, in order. An item's
/// length word stays in the stream, and its data and pad do not (RFC 8166, section 3.4.4). It owns its memory,
/// except where the caller lent it.
struct message {
    bytes stream;
    placed_items items = {};

    void clear() noexcept {
        stream = {};
        if (!items.empty()) { items.clear(); }
    }
};

}  // namespace rpcrdma::xdr
