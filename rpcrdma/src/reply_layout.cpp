#include "rpcrdma/src/reply_layout.hpp"

#include "rpcrdma/src/reduction.hpp"

#include <algorithm>

namespace rpcrdma::detail {

bool reply_layout::plan(const xdr::buffer& reply, chunk_lists& lists, std::uint32_t threshold) {
    clear();
    lists.reads.clear();
    const auto items = reply.items();
    for (std::size_t index = 0; index < lists.write_chunks(); ++index) {
        const auto chunk = lists.write_chunk(index);
        // A chunk with no segments asks for its result inline (section 4.3.2.3).
        const bool used = index < items.size() && !chunk.empty();
        if (!fill(chunk, used ? data_of(reply, items[index]) : cursor{})) { return false; }
        if (used) { moved_.push_back(items[index]); }
    }
    if (!moved_.empty()) { reduce(reply, moved_, reduced_); }
    const cursor stream = all_of(moved_.empty() ? reply : reduced_);

    const std::size_t header_bytes = lists.header_bytes();
    if (header_bytes + stream.remaining() <= threshold) {
        payload_ = stream;
        return fill(lists.reply, {});
    }
    type_ = message_type::nomsg;
    return header_bytes <= threshold && fill(lists.reply, stream);
}

void reply_layout::clear() noexcept {
    type_ = message_type::msg;
    payload_ = {};
    writes_.clear();
    moved_.clear();
    reduced_.clear();
}

bool reply_layout::fill(std::span<segment> chunk, cursor data) {
    for (segment& each : chunk) {
        each.length = std::min(each.length, data.remaining());
        if (each.length > 0) { writes_.push_back({each, data.take(each.length)}); }
    }
    return data.done();
}

std::optional<std::uint32_t> sole_handle(const chunk_lists& lists) noexcept {
    std::optional<std::uint32_t> handle;
    bool several = false;
    const auto note = [&](const segment& each) {
        several = several || (handle && *handle != each.handle);
        // The handle of an empty segment need name nothing.
        several = several || each.length == 0;
        handle = each.handle;
    };
    for (const read_segment& each : lists.reads) { note(each.source); }
    std::ranges::for_each(lists.write_segments, note);
    std::ranges::for_each(lists.reply, note);
    return several ? std::nullopt : handle;
}

}  // namespace rpcrdma::detail
