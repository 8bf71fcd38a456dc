#include "call_intake.hpp"

#include "reply_framing.hpp"
#include "rpc_dispatch.hpp"

#include <fmt/core.h>

namespace conform::clients {
namespace {

constexpr std::size_t min_header_bytes = 28;
/// The RFC sets no limit, so a call beyond these is refused and fails no check.
constexpr std::size_t max_segments = 128;
constexpr std::size_t max_read_bytes = 2 * std::size_t{max_data_bytes} + 4096;
/// A longer call would not have gone inline with any common threshold, so its chunks prove nothing.
constexpr std::size_t common_threshold = 4096;

/// The data of each Read chunk, by its position.
using read_chunks = std::map<std::size_t, blob>;

/// Ends the intake of a call, which is answered with this code.
struct refusal {
    std::uint32_t code = err_chunk;
};

void require(connection& link, const criterion& asked, bool holds, std::string_view expected) {
    if (!link.expect(asked, holds, expected)) { throw refusal{}; }
}

/// Returns the inline part of the Payload stream.
blob take_header(call& made, const blob& send) {
    connection& link = *made.link;
    words rest = to_words(send);
    if (!link.expect(criteria::header_version, rest[1] == 1, "1 in the second word")) { throw refusal{err_vers}; }
    require(link, criteria::header_type, rest[3] == rdma_msg || rest[3] == rdma_nomsg, "0 or 1 in the fourth word");
    try {
        made.header = wire_header::take(rest);
    } catch (const std::out_of_range&) { require(link, criteria::header_form, false, "three lists that parse"); }

    const std::size_t header_bytes = padded(send.size()) - 4 * rest.size();
    const bool has_position_zero =
        std::ranges::any_of(made.header.reads, [](const auto& each) { return each.first == 0; });
    if (made.header.type == rdma_msg) {
        require(link, criteria::header_form, send.size() >= header_bytes + 4 && !has_position_zero,
                "with RDMA_MSG, the call after the header and no position-zero chunk");
    } else {
        require(link, criteria::header_form, send.size() == header_bytes && has_position_zero,
                "with RDMA_NOMSG, a position-zero chunk and nothing after the header");
    }
    return {send.begin() + static_cast<std::ptrdiff_t>(header_bytes), send.end()};
}

/// Returns nothing if the connection ends.
std::optional<read_chunks> pull_chunks(const call& made) {
    std::size_t total = 0;
    for (const auto& [position, source] : made.header.reads) { total += source.length; }
    if (total > max_read_bytes || made.segments().size() > max_segments) { throw refusal{}; }

    read_chunks chunks;
    for (const auto& [position, source] : made.header.reads) {
        const std::optional<blob> data = made.link->read(source);
        if (!data) { return std::nullopt; }
        chunks[position] = std::move(chunks[position]) + *data;
    }
    return chunks;
}

/// Puts each chunk, and its pad, back into `stream`.
blob reassemble(connection& link, blob stream, const read_chunks& chunks) {
    for (auto [position, data] : chunks) {
        if (position % 4 != 0 || position > stream.size()) {
            require(link, criteria::read_position, false, "a position that is a multiple of 4, and within the call");
        }
        data.resize(padded(data.size()));
        stream.insert(stream.begin() + static_cast<std::ptrdiff_t>(position), data.begin(), data.end());
    }
    return stream;
}

void judge_read_chunk(connection& link, std::size_t position, std::size_t length, const parsed_arguments& arguments) {
    if (!arguments.are_garbage) {
        require(link, criteria::read_eligible, !arguments.items.empty(), "no Read chunk for this procedure");
    }
    const auto item = std::ranges::find(arguments.items, position, &eligible_item::position);
    require(link, criteria::read_position, item != arguments.items.end(),
            "a position just after the length word of an eligible item");
    const std::string as_item = fmt::format("a Read chunk of {} bytes", item->length);
    require(link, criteria::read_length, length == item->length || length == padded(item->length), as_item);
    if (item->length % 4 == 0) { return; }
    link.expect(criteria::read_no_pad, length == item->length, as_item);
    require(link, criteria::read_inline_pad, arguments.unread_bytes == 0,
            "no inline bytes but those of the other arguments");
}

void judge_threshold(const call& made) {
    connection& link = *made.link;
    const criterion& asked = *link.announced().threshold_check;
    if (made.inline_bytes > link.call_threshold()) {
        link.fail(asked, fmt::format("a Send of at most {} bytes", link.call_threshold()));
    } else if (made.message.size() > link.call_threshold() && made.message.size() <= common_threshold) {
        link.pass(asked);
    }
}

void take_in(call& made, const blob& send, nfs_tree& tree) {
    connection& link = *made.link;
    blob stream = take_header(made, send);
    std::optional<read_chunks> chunks = pull_chunks(made);
    if (!chunks) { return; }
    if (auto zero = chunks->extract(0)) {
        stream = std::move(zero.mapped());
        require(link, criteria::read_zero_pad, !stream.empty() && stream.size() % 4 == 0,
                "a position-zero chunk of whole words");
    }
    made.message = reassemble(link, std::move(stream), *chunks);
    judge_threshold(made);
    require(link, criteria::header_xid, payload_reader{made.message}.word() == made.header.xid,
            "the same XID at the start of the header and of the RPC message");

    const parsed_arguments arguments = dispatch(made, tree);
    if (!arguments.are_known) { return; }
    for (const auto& [position, data] : *chunks) { judge_read_chunk(link, position, data.size(), arguments); }
}

}  // namespace

std::optional<call> take_call(const std::shared_ptr<connection>& link, nfs_tree& tree, std::uint32_t grant) {
    const blob send = link->take_message();
    if (send.size() < min_header_bytes) {
        // It must get no answer, so its credit is lost, and only a new connection lets the client go on.
        link->fail(criteria::header_form, "a header of at least 28 bytes");
        link->close();
        return std::nullopt;
    }
    call made{.link = link, .inline_bytes = send.size()};
    try {
        take_in(made, send, tree);
        return made;
    } catch (const refusal& why) {
        const words fixed = to_words(std::span{send}.first(8));
        link->send_answer(error_message(fixed[0], fixed[1], grant, why.code));
        return std::nullopt;
    }
}

}  // namespace conform::clients
