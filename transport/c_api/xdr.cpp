#include "transport/c_api/handles.hpp"
#include "xdr/src/tirpc_stream.hpp"

#include <rpcrdma/xdr.h>

namespace rpcrdma::detail::c {
namespace {

/// Owns a stream, which xdr_destroy() finds by `x_base`.
class stream_owner {
public:
    explicit stream_owner(std::span<const std::size_t> eligible) : eligible_{eligible.begin(), eligible.end()} {}
    stream_owner(const stream_owner&) = delete;
    stream_owner& operator=(const stream_owner&) = delete;
    virtual ~stream_owner() = default;

    /// Throws std::invalid_argument for any other stream.
    template <class Owner>
    static Owner& of(const XDR* stream) {
        auto* const owner = stream->x_ops->x_destroy == destroy ? dynamic_cast<Owner*>(owner_of(stream)) : nullptr;
        require(owner != nullptr, "the stream is not one of ours, or goes the other way");
        return *owner;
    }

protected:
    [[nodiscard]] item_finder items_of(const void* value) const {
        require(value != nullptr || eligible_.empty(), "eligible items need their structure");
        return {value, eligible_};
    }
    XDR* own(XDR* stream) noexcept {
        operations_ = *stream->x_ops;
        operations_.x_destroy = destroy;
        stream->x_ops = &operations_;
        stream->x_base = reinterpret_cast<caddr_t>(this);
        return stream;
    }

private:
    static stream_owner* owner_of(const XDR* stream) noexcept {
        return reinterpret_cast<stream_owner*>(stream->x_base);
    }
    static void destroy(XDR* stream) { delete owner_of(stream); }

    std::vector<std::size_t> eligible_;
    XDR::xdr_ops operations_{};
};

bool is_read_chunk(const xdr::placed_item& item) noexcept { return item.via == xdr::placed_item::route::read_chunk; }

/// A routine never asks for the data of an empty item.
xdr::message without_empty_read_chunks(xdr::message arrived) {
    const auto empty =
        std::ranges::remove_if(arrived.items, [](const auto& item) { return is_read_chunk(item) && item.size() == 0; });
    arrived.items.erase(empty.begin(), empty.end());
    return arrived;
}

struct decoding final : stream_owner {
    decoding(const rpcrdma_reader& from, const void* value, std::span<const std::size_t> eligible)
        : stream_owner{eligible},
          message{without_empty_read_chunks(unread_by(from))},
          reader{in, items_of(value), eligible.empty() && std::ranges::all_of(message.items, is_read_chunk)} {}

    xdr::message message;
    xdr::decoder in{message};
    tirpc_reader reader;
    XDR* stream = own(reader.stream());
};

struct encoding final : stream_owner {
    encoding(const void* value, std::span<const std::size_t> eligible)
        : stream_owner{eligible}, writer{items_of(value)} {}

    /// The writer's buffer has the data of each item as one piece, and its pad as the next.
    void list_pieces() {
        encoded = writer.finish();
        pieces.clear();
        std::span<const xdr::buffer::item> items = encoded.items();
        std::size_t position = 0;
        std::size_t pad_end = 0;
        const auto list_empty_items = [&] {
            for (; !items.empty() && items.front() == xdr::buffer::item{position, 0}; items = items.subspan(1)) {
                pieces.push_back({{}, RPCRDMA_ITEM});
            }
        };
        for (const xdr::bytes& piece : encoded.pieces()) {
            list_empty_items();
            if (!items.empty() && items.front().position == position) {
                pieces.push_back({view_of(piece), RPCRDMA_ITEM});
                pad_end = position + xdr::padded(piece.size());
                items = items.subspan(1);
            } else if (position >= pad_end) {
                pieces.push_back({view_of(piece), RPCRDMA_ENCODED});
            }
            position += piece.size();
        }
        list_empty_items();
    }

    tirpc_writer writer;
    XDR* stream = own(writer.stream());
    xdr::buffer encoded;
    std::vector<rpcrdma_piece> pieces;
};

}  // namespace
}  // namespace rpcrdma::detail::c

using namespace rpcrdma::detail::c;

int rpcrdma_xdr_decoder(rpcrdma_reader reader, const void* value, const size_t* eligible, size_t count, XDR** made) {
    return guarded([&] { *made = (new decoding{reader, value, {eligible, count}})->stream; });
}

int rpcrdma_xdr_end(XDR* decoder) {
    return guarded([&] {
        if (const std::error_code error = stream_owner::of<decoding>(decoder).in.finish()) {
            throw std::system_error{rpcrdma::errc::garbage_arguments, error.message()};
        }
    });
}

int rpcrdma_xdr_encoder(const void* value, const size_t* eligible, size_t count, XDR** made) {
    return guarded([&] { *made = (new encoding{value, {eligible, count}})->stream; });
}

int rpcrdma_xdr_pieces(XDR* encoder, const rpcrdma_piece** pieces, size_t* count) {
    return guarded([&] {
        auto& owner = stream_owner::of<encoding>(encoder);
        owner.list_pieces();
        *pieces = owner.pieces.data();
        *count = owner.pieces.size();
    });
}
