#include "reply_framing.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

constexpr std::size_t plain_header_bytes = 28;

/// The echo of `offered` with `length` bytes in it.
wire_chunk filled(wire_chunk offered, std::size_t length) {
    for (wire_segment& each : offered) {
        each.length = static_cast<std::uint32_t>(std::min<std::size_t>(each.length, length));
        length -= each.length;
    }
    return offered;
}

void write_chunk(connection& link, const wire_chunk& offered, std::span<const std::byte> data) {
    for (const wire_segment& each : filled(offered, data.size())) {
        if (each.length > 0) { link.write(data.first(each.length), each); }
        data = data.subspan(each.length);
    }
}

/// Returns whether the item fits.
bool judge_write_chunk(connection& link, const wire_chunk& offered, const eligible_item& item) {
    const std::size_t room = capacity_of(offered);
    const std::string as_item = fmt::format("a Write chunk of {} bytes", item.length);
    // A chunk that is larger still is a buffer of some round size, and not room for the pad.
    if (item.is_full && item.length % 4 != 0 && room >= item.length && room <= item.length + 4) {
        link.expect(criteria::write_no_pad, room == item.length, as_item);
    }
    return link.expect(criteria::write_room, room >= item.length, as_item);
}

/// Writes the items that have a Write chunk, and echoes the Write list in `header`. Returns the reduced stream, or
/// nothing if a chunk is too small.
std::optional<blob> place_items(const call& made, wire_header& header) {
    const std::span<const std::byte> stream{made.reply.stream};
    blob reduced;
    std::size_t copied = 0;
    for (std::size_t index = 0; index < made.header.writes.size(); ++index) {
        const wire_chunk& offered = made.header.writes[index];
        if (index >= made.reply.items.size() || offered.empty()) {
            header.writes.push_back(filled(offered, 0));
            continue;
        }
        const eligible_item& item = made.reply.items[index];
        if (!judge_write_chunk(*made.link, offered, item)) { return std::nullopt; }
        write_chunk(*made.link, offered, stream.subspan(item.position, item.length));
        header.writes.push_back(filled(offered, item.length));
        std::ranges::copy(stream.subspan(copied, item.position - copied), std::back_inserter(reduced));
        copied = item.position + padded(item.length);
    }
    std::ranges::copy(stream.subspan(copied), std::back_inserter(reduced));
    return reduced;
}

/// `stream_bytes` is what had to fit: the reduced stream if it did not, and else the unreduced one.
void judge_reply_room(const call& made, std::size_t stream_bytes, bool fits) {
    const std::size_t threshold = made.link->reply_threshold();
    if (fits && stream_bytes + plain_header_bytes <= threshold) { return; }
    made.link->expect(
        stream_bytes > threshold ? criteria::reply_room : criteria::reply_header, fits,
        fmt::format("a Reply chunk of {} bytes, as the threshold is {} with the header", stream_bytes, threshold));
}

/// Returns the Send that ends the reply, or nothing if the reply does not fit.
std::optional<blob> place_reply(const call& made, std::uint32_t grant, const reply_options& options) {
    wire_header header{.xid = made.header.xid, .credits = grant};
    const std::optional<blob> reduced = place_items(made, header);
    if (!reduced) { return std::nullopt; }
    if (made.header.reply) { header.reply = filled(*made.header.reply, 0); }

    const std::size_t threshold = made.link->reply_threshold();
    const std::size_t header_bytes = 4 * header.encoded().size();
    const bool fits_inline = header_bytes + reduced->size() <= threshold;
    const bool fits_chunk =
        made.header.reply && header_bytes <= threshold && reduced->size() <= capacity_of(*made.header.reply);
    const bool fits = fits_inline || fits_chunk;
    judge_reply_room(made, fits ? made.reply.stream.size() : reduced->size(), fits);
    if (!fits) { return std::nullopt; }
    if (!fits_chunk || (fits_inline && !options.stated_bytes)) { return to_bytes(header.encoded()) + *reduced; }

    write_chunk(*made.link, *made.header.reply, *reduced);
    header.type = rdma_nomsg;
    header.reply = filled(*made.header.reply, options.stated_bytes.value_or(reduced->size()));
    return to_bytes(header.encoded());
}

}  // namespace

void send_reply(const call& made, std::uint32_t grant, const reply_options& options) {
    if (made.link->has_ended()) { return; }
    const std::optional<blob> send = place_reply(made, grant, options);
    made.link->send_answer(send ? *send : error_message(made.header.xid, 1, grant, err_chunk), options.invalidate);
}

blob error_message(std::uint32_t xid, std::uint32_t version, std::uint32_t grant, std::uint32_t code,
                   std::uint32_t supported) {
    return to_bytes(words{xid, version, grant, rdma_error, code} + words(code == err_vers ? 2 : 0, supported));
}

std::size_t capacity_of(const wire_chunk& chunk) noexcept {
    std::size_t total = 0;
    for (const wire_segment& each : chunk) { total += each.length; }
    return total;
}

}  // namespace conform::clients
