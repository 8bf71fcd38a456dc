#include <rpcrdma/xdr/decoder.hpp>

#include <algorithm>
#include <array>
#include <mutex>

namespace rpcrdma::xdr {

using route = placed_item::route;

namespace {

/// Copies of a message share the chunk, and may be decoded on several threads.
const bytes& gather(scattered_chunk& chunk) {
    static std::array<std::mutex, 61> mutexes;
    const std::lock_guard lock{mutexes[reinterpret_cast<std::uintptr_t>(&chunk) % mutexes.size()]};
    if (chunk.whole.empty()) {
        buffer all;
        for (const bytes& piece : chunk.pieces) { all.append(piece); }
        chunk.whole = all.flatten();
    }
    return chunk.whole;
}

}  // namespace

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
    if (!check_length(*item, length)) { return {}; }
    if (!item->scattered) { return item->data.first(length); }
    try {
        return gather(*item->scattered).first(length);
    } catch (const std::exception&) {
        fail(std::make_error_code(std::errc::not_enough_memory));
        return {};
    }
}

std::vector<bytes> decoder::get_pieces(std::uint32_t bound, placement place) {
    const std::uint32_t length = get_length(bound);
    buffer found;
    if (place == placement::in_stream) {
        found.append(slice_stream(length));
    } else if (!is_at_scattered_chunk()) {
        found.append(get_item_data(length));
    } else if (const placed_item& chunk = *take_item(); check_length(chunk, length)) {
        for (const bytes& piece : chunk.pieces()) { found.append(piece); }
        found.truncate(length, 0);
    }
    return {found.pieces().begin(), found.pieces().end()};
}

std::size_t decoder::skip_item() noexcept {
    const std::uint32_t length = get_u32();
    if (!is_at_scattered_chunk()) { return get_item_data(length).size(); }
    return check_length(*take_item(), length) ? length : 0;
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

bool decoder::is_at_scattered_chunk() const noexcept {
    return !items_.empty() && items_.front().scattered && items_.front().offset == offset();
}

/// The sender may count the pad (RFC 8166, section 3.4.5.2), but the length word is always the true length. Of a Write
/// chunk's pad we see only what fell into the buffer.
bool decoder::check_length(const placed_item& chunk, std::uint32_t length) noexcept {
    const std::size_t size = chunk.size();
    const bool cut_pad = chunk.via == route::write_chunk && size > length && size < padded(length);
    const bool agrees = size == length || size == padded(length) || cut_pad;
    if (!agrees) { fail(errc::chunk_length_mismatch); }
    return agrees;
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
