#include "rpcrdma/src/chunk_encoder.hpp"

#include "rpcrdma/src/reduction.hpp"
#include "xdr/src/arena_state.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>
#include <iterator>

namespace rpcrdma::detail {
namespace {

/// An NFS server need take no more segments in a chunk (RFC 8267, section 6.4.2). Memory whose gaps alone would
/// cost as many is copied together.
constexpr std::size_t max_gap_segments = 16;

using item_list = boost::container::small_vector<xdr::buffer::item, 4>;

/// Returns the most that the reply's stream can hold when its first `placed` eligible results go in Write chunks.
std::size_t stream_bound(const reply_bound& bound, std::size_t placed) noexcept {
    std::size_t total = bound.other_bytes;
    for (const std::uint32_t size : std::span{bound.eligible_bytes}.subspan(placed)) { total += xdr::padded(size); }
    return total;
}

std::size_t count_eligible(const reply_bound& bound) noexcept {
    std::size_t count = bound.eligible_bytes.size();
    while (count > 0 && bound.eligible_bytes[count - 1] == 0) { --count; }
    return count;
}

item_list choose_items(std::span<const xdr::buffer::item> items, bool all) {
    if (!all) { items = {std::ranges::max_element(items, {}, &xdr::buffer::item::length), 1}; }
    item_list chosen;
    std::ranges::copy_if(items, std::back_inserter(chosen), [](const auto& item) { return item.length > 0; });
    return chosen;
}

}  // namespace

void call_chunks::clear() noexcept {
    assert(registrations.empty());
    type = message_type::msg;
    payload = {};
    lists.clear();
    write_buffers.clear();
    reply_buffer = {};
    sources.clear();
    reduced.clear();
}

std::error_code chunk_encoder::encode(const xdr::buffer& message, const call_shape& call, call_chunks& chunks) const {
    // The reply comes first, because its chunks take room in the call's header.
    if (min_header_bytes + stream_bound(call.reply, 0) > settings_.reply_threshold) {
        if (const auto error = provide_for_reply(call, chunks)) { return error; }
    }
    const std::size_t room = settings_.call_threshold - chunks.lists.header_bytes();
    if (message.size() <= room) {
        chunks.payload = all_of(message);
        return {};
    }

    if (!call.placement || message.items().empty() || !stage_read_chunks(message, room, chunks)) {
        chunks.sources.clear();
        chunks.type = message_type::nomsg;
        if (stage_source(0, all_of(message), chunks) * read_segment_bytes > room) { return errc::too_many_segments; }
    }
    return register_sources(call.xid, chunks);
}

std::error_code chunk_encoder::provide_for_reply(const call_shape& call, call_chunks& chunks) const {
    std::size_t placed = call.placement ? count_eligible(call.reply) : 0;
    if (!settings_.all_forms) { placed = std::min<std::size_t>(placed, 1); }

    const std::size_t header_bytes = stage_write_buffers(call, placed, chunks);
    const bool rest_fits = header_bytes + stream_bound(call.reply, placed) <= settings_.reply_threshold;
    if (!rest_fits && !settings_.all_forms) {
        chunks.write_buffers.clear();
        placed = 0;
    }
    if (const auto error = register_write_buffers(call.xid, chunks)) { return error; }

    if (!rest_fits) {
        chunks.reply_buffer = take_for_chunk(stream_bound(call.reply, placed));
        chunks.lists.has_reply = true;
        const auto error =
            engine_.register_range(chunks.registrations, cursor{chunks.reply_buffer}, remote_access::write, call.xid,
                                   [&](const segment& made) { chunks.lists.reply.push_back(made); });
        if (error) { return error; }
    }
    // These lists travel in both directions.
    const bool fits = chunks.lists.header_bytes() <= std::min(settings_.call_threshold, settings_.reply_threshold);
    return fits ? std::error_code{} : errc::too_many_segments;
}

/// Returns the size of a header with those Write chunks.
std::size_t chunk_encoder::stage_write_buffers(const call_shape& call, std::size_t count, call_chunks& chunks) const {
    std::size_t header_bytes = min_header_bytes;
    for (std::size_t index = 0; index < count; ++index) {
        const std::size_t size = call.reply.eligible_bytes[index];
        const bool lent = index < call.into.size() && !call.into[index].empty() && size > 0;
        // Linux refuses an empty chunk, so even a result that must be empty gets a word.
        xdr::bytes& buffer = chunks.write_buffers.emplace_back(
            lent ? call.into[index].first(size) : take_for_chunk(size > 0 ? size : xdr::word_bytes));
        if (lent && prefers_copy(cursor{buffer})) { buffer = take_for_chunk(buffer.size()); }
        const std::size_t segments = cursor{buffer}.count_runs(engine_.limits()) + (needs_pad(buffer) ? 1 : 0);
        header_bytes += write_chunk_bytes + segments * segment_bytes;
    }
    return header_bytes;
}

std::error_code chunk_encoder::register_write_buffers(std::uint32_t xid, call_chunks& chunks) const {
    std::vector<segment>& segments = chunks.lists.write_segments;
    for (const xdr::bytes& buffer : chunks.write_buffers) {
        const auto error = engine_.register_range(chunks.registrations, cursor{buffer}, remote_access::write, xid,
                                                  [&](const segment& made) { segments.push_back(made); });
        if (error) { return error; }
        if (needs_pad(buffer)) { segments.push_back(*settings_.write_pad); }
        chunks.lists.end_write_chunk();
    }
    return {};
}

/// Returns whether the call can go with eligible items in Read chunks, given `room` in the Send.
bool chunk_encoder::stage_read_chunks(const xdr::buffer& message, std::size_t room, call_chunks& chunks) const {
    const item_list moved = choose_items(message.items(), settings_.all_forms);
    reduce(message, {moved.data(), moved.size()}, chunks.reduced);
    std::size_t list_bytes = 0;
    for (const auto& item : moved) {
        list_bytes += stage_source(item.position, data_of(message, item), chunks) * read_segment_bytes;
    }
    if (list_bytes + chunks.reduced.size() <= room) {
        chunks.payload = all_of(chunks.reduced);
        return true;
    }
    if (!settings_.all_forms) { return false; }

    chunks.type = message_type::nomsg;
    list_bytes += stage_source(0, all_of(chunks.reduced), chunks) * read_segment_bytes;
    std::ranges::rotate(chunks.sources, std::prev(chunks.sources.end()));  // Position zero goes first.
    return list_bytes <= room;
}

/// Returns the number of segments that it will take.
std::size_t chunk_encoder::stage_source(std::size_t position, cursor range, call_chunks& chunks) const {
    auto& source = chunks.sources.emplace_back(call_chunks::source{static_cast<std::uint32_t>(position), range, {}});
    const run_limits limits = engine_.limits();
    const std::size_t segments = range.count_runs(limits);
    const std::size_t for_depth = range.remaining() / (std::uint64_t{limits.max_pages} * limits.page_bytes);
    if (segments <= for_depth + max_gap_segments && !prefers_copy(range)) { return segments; }

    source.copy = take_for_chunk(range.remaining());
    range.copy_to(source.copy.data());
    return source.range().count_runs(limits);
}

std::error_code chunk_encoder::register_sources(std::uint32_t xid, call_chunks& chunks) const {
    for (const call_chunks::source& source : chunks.sources) {
        const auto error =
            engine_.register_range(chunks.registrations, source.range(), remote_access::read, xid,
                                   [&](const segment& made) { chunks.lists.reads.push_back({source.position, made}); });
        if (error) { return error; }
    }
    return {};
}

std::size_t chunk_encoder::copy_out(const call_chunks& chunks, std::span<const xdr::bytes> into, message_type type,
                                    xdr::message& reply) const {
    std::size_t copied = 0;
    const auto move = [&](xdr::bytes& data, xdr::bytes to) {
        std::ranges::copy(data.span(), to.data());
        copied += data.size();
        data = std::move(to);
    };
    for (std::size_t index = 0; index < chunks.write_buffers.size(); ++index) {
        xdr::bytes& data = reply.items[index].data;
        const bool lent = index < into.size() && into[index].size() >= data.size() && !into[index].empty();
        if (lent && chunks.write_buffers[index].data() != into[index].data()) {
            move(data, into[index].first(data.size()));
        } else if (settings_.open_memory != nullptr) {
            move(data, memory_.take(data.size()));
        }
    }
    if (settings_.open_memory != nullptr && type == message_type::nomsg) {
        move(reply.stream, memory_.take(reply.stream.size()));
    }
    return copied;
}

bool chunk_encoder::prefers_copy(cursor range) const noexcept {
    if (settings_.open_memory != nullptr) { return true; }
    if (range.remaining() > settings_.copy_threshold) { return false; }
    for (; !range.done(); range.next()) {
        if (arena_of(range.piece()) == nullptr) { return true; }
    }
    return false;
}

xdr::bytes chunk_encoder::take_for_chunk(std::size_t size) const {
    if (settings_.open_memory == nullptr) { return memory_.take(size); }
    xdr::bytes block = settings_.open_memory->take(size);
    if (arena_state* const arena = arena_of(block)) { arena->may_stay_open = true; }
    return block;
}

bool chunk_encoder::needs_pad(const xdr::bytes& buffer) const noexcept {
    return settings_.write_pad && xdr::pad_after(buffer.size()) != 0;
}

}  // namespace rpcrdma::detail
