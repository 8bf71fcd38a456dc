#include "rpcrdma/src/reassembly.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>
#include <optional>

namespace rpcrdma::detail {
namespace {

/// Sorts stably, and unlike std::stable_sort() allocates nothing. The list is short, and nearly always sorted.
void sort_by_position(std::vector<read_segment>& reads) noexcept {
    for (auto next = std::ranges::is_sorted_until(reads, {}, &read_segment::position); next != reads.end(); ++next) {
        std::rotate(std::ranges::upper_bound(reads.begin(), next, next->position, {}, &read_segment::position), next,
                    next + 1);
    }
}

/// Takes the segments at the front that share a Position. Returns nothing if together they exceed `limit`.
std::optional<read_chunk> take_chunk(std::span<const read_segment>& reads, std::uint32_t limit) noexcept {
    const std::uint32_t position = reads.front().position;
    std::uint64_t length = 0;
    std::size_t count = 0;
    for (; count < reads.size() && reads[count].position == position; ++count) { length += reads[count].source.length; }
    if (length > limit) { return std::nullopt; }

    const read_chunk chunk{position, static_cast<std::uint32_t>(length), 0, reads.first(count)};
    reads = reads.subspan(count);
    return chunk;
}

/// Returns how many bytes the responder says it wrote, or nothing unless it filled the offered segments in order with
/// no gap. Some responders leave out the segments that they did not use.
std::optional<std::size_t> written_to(std::span<const segment> offered, std::span<const segment> echoed) noexcept {
    if (echoed.size() > offered.size()) { return std::nullopt; }
    std::size_t total = 0;
    bool ended = false;
    for (std::size_t index = 0; index < echoed.size(); ++index) {
        const segment& ours = offered[index];
        const segment& theirs = echoed[index];
        if (theirs.handle != ours.handle || theirs.offset != ours.offset || theirs.length > (ended ? 0 : ours.length)) {
            return std::nullopt;
        }
        ended = ended || theirs.length < ours.length;
        total += theirs.length;
    }
    return total;
}

}  // namespace

bool plan_reads(message_type type, std::vector<read_segment>& reads, std::size_t inline_bytes,
                std::uint32_t max_message_bytes, std::vector<read_chunk>& chunks) {
    chunks.clear();
    sort_by_position(reads);
    const bool is_long = type == message_type::nomsg;
    if (is_long != (!reads.empty() && reads.front().position == 0)) { return false; }

    std::uint64_t stream_bytes = inline_bytes;
    std::uint64_t moved_bytes = 0;
    std::uint64_t last_end = 0;
    for (std::span<const read_segment> rest = reads; !rest.empty();) {
        auto chunk = take_chunk(rest, max_message_bytes);
        if (!chunk) { return false; }
        if (chunk->position == 0) {
            stream_bytes = chunk->length;
        } else {
            const std::uint64_t position = chunk->position;
            if (position % xdr::word_bytes != 0 || position < last_end || position - moved_bytes > stream_bytes) {
                return false;
            }
            chunk->offset = static_cast<std::uint32_t>(position - moved_bytes);
            moved_bytes += xdr::padded(chunk->length);
            last_end = position + xdr::padded(chunk->length);
        }
        chunks.push_back(*chunk);
    }
    return stream_bytes + moved_bytes <= max_message_bytes;
}

bool assemble_reply(const call_chunks& chunks, std::span<const xdr::bytes> into, message_type type,
                    const chunk_lists& echo, xdr::bytes payload, xdr::message& reply) {
    using route = xdr::placed_item::route;
    const chunk_lists& offered = chunks.lists;
    if (!echo.reads.empty() || echo.write_chunks() > offered.write_chunks()) { return false; }

    for (std::size_t index = 0; index < offered.write_chunks(); ++index) {
        const auto echoed = index < echo.write_chunks() ? echo.write_chunk(index) : std::span<const segment>{};
        const auto written = written_to(offered.write_chunk(index), echoed);
        const xdr::bytes& buffer = chunks.write_buffers[index];
        if (!written || *written > xdr::padded(buffer.size())) { return false; }
        reply.items.push_back({buffer.first(std::min(*written, buffer.size())), route::write_chunk});
    }
    for (std::size_t index = offered.write_chunks(); index < into.size(); ++index) {
        reply.items.push_back({into[index], route::stream});
    }

    const auto written = written_to(offered.reply, echo.reply);
    if (!written || (*written > 0) != (type == message_type::nomsg)) { return false; }
    reply.stream = *written > 0 ? chunks.reply_buffer.first(*written) : std::move(payload);
    return true;
}

}  // namespace rpcrdma::detail
