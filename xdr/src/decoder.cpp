#include <rpcrdma/xdr/decoder.hpp>

#include <algorithm>

namespace rpcrdma::xdr {

using route = placed_item::route;

bytes decoder::get_opaque(std::uint32_t bound, placement place) noexcept {
    const std::uint32_t length = get_length(bound);
    return place == placement::eligible ? get_item_data(length) : slice_stream(length);
}

bytes decoder::get_item_data(std::uint32_t length) noexcept {
    const placed_item* item = take_item();
    if (item == nullptr || (item->via == route::stream && item->data.empty())) { return slice_stream(length); }

    if (item->via == route::stream) {
        if (length > item->data.size()) { fail(errc::too_long); }
        const auto source = get_fixed(length);
        std::ranges::copy(source, item->data.begin());
        return item->data.first(source.size());
    }
    // The sender may count the pad (RFC 8166, section 3.4.5.2), but the length word is always the true length.
    // Of a Write chunk's pad we see only what fell into the buffer.
    const std::size_t size = item->data.size();
    const bool cut_pad = item->via == route::write_chunk && size > length && size < padded(length);
    if (size != length && size != padded(length) && !cut_pad) {
        fail(errc::chunk_length_mismatch);
        return {};
    }
    return item->data.first(length);
}

std::uint32_t decoder::get_count(std::uint32_t bound) noexcept {
    const std::uint32_t count = get_length(bound);
    if (count <= remaining() / word_bytes) { return count; }
    fail(errc::truncated);
    return 0;
}

message decoder::get_rest() {
    const auto start = static_cast<std::uint32_t>(offset());
    message rest{.stream = stream_->slice(start, remaining())};
    for (const placed_item& item : items_) {
        if (item.via == route::read_chunk && item.offset < start) {
            fail(errc::chunk_not_eligible);
            return {};
        }
        rest.items.push_back(item);
        if (item.via == route::read_chunk) { rest.items.back().offset -= start; }
    }
    next_ = stream_->end();
    items_ = {};
    return rest;
}

void decoder::skip_chunk() noexcept {
    if (!items_.empty() && items_.front().via != route::read_chunk) { items_ = items_.subspan(1); }
}

void decoder::fail(std::error_code cause) noexcept {
    if (!error_) { error_ = cause; }
    next_ = stream_->end();
    items_ = {};
}

const placed_item* decoder::take_item() noexcept {
    if (items_.empty()) { return nullptr; }
    const placed_item& next = items_.front();
    if (next.via == route::read_chunk && next.offset != offset()) { return nullptr; }
    items_ = items_.subspan(1);
    return &next;
}

bytes decoder::slice_stream(std::uint32_t length) noexcept {
    const std::size_t start = offset();
    return get_fixed(length).empty() ? bytes{} : stream_->slice(start, length);
}

}  // namespace rpcrdma::xdr
