#include "rpcrdma/src/header.hpp"

#include <rpcrdma/xdr/decoder.hpp>

namespace rpcrdma::detail {
namespace {

constexpr std::size_t fixed_header_bytes = 16;

segment get_segment(xdr::decoder& in) noexcept {
    return {.handle = in.get_u32(), .length = in.get_u32(), .offset = in.get_u64()};
}

/// Whether that many more entries are within the limit. If not, the decoder fails.
bool admit(xdr::decoder& in, const chunk_lists& lists, std::size_t entries) noexcept {
    if (lists.entries() + entries > max_header_entries) { in.fail(xdr::errc::too_long); }
    return in.ok();
}

void get_chunk(xdr::decoder& in, const chunk_lists& lists, std::vector<segment>& to) {
    std::uint32_t count = in.get_u32();
    if (count > in.remaining() / segment_bytes) { in.fail(xdr::errc::truncated); }
    if (!admit(in, lists, count)) { return; }
    while (count-- > 0) { to.push_back(get_segment(in)); }
}

void get_lists(xdr::decoder& in, chunk_lists& lists) {
    while (in.get_bool() && admit(in, lists, 1)) {
        lists.reads.push_back({.position = in.get_u32(), .source = get_segment(in)});
    }
    while (in.get_bool()) {
        get_chunk(in, lists, lists.write_segments);
        if (admit(in, lists, 1)) { lists.end_write_chunk(); }
    }
    lists.has_reply = in.get_bool();
    if (lists.has_reply) { get_chunk(in, lists, lists.reply); }
}

void get_error(xdr::decoder& in, parsed_header& header) noexcept {
    header.error = error_type{in.get_u32()};
    if (header.error == error_type::version) {
        header.versions = {.low = in.get_u32(), .high = in.get_u32()};
    } else if (header.error != error_type::chunk) {
        in.fail(xdr::errc::bad_discriminant);
    }
}

std::byte* put_segment(std::byte* to, const segment& value) noexcept {
    return xdr::store(put_words(to, value.handle, value.length), value.offset);
}

std::byte* put_chunk(std::byte* to, std::span<const segment> chunk) noexcept {
    to = put_words(to, true, chunk.size());
    for (const segment& each : chunk) { to = put_segment(to, each); }
    return to;
}

}  // namespace

std::uint64_t total_length(std::span<const segment> chunk) noexcept {
    std::uint64_t total = 0;
    for (const segment& each : chunk) { total += each.length; }
    return total;
}

parsed_header parse_header(std::span<const std::byte> message, chunk_lists& lists) {
    lists.clear();
    const xdr::bytes input = xdr::bytes::borrow(message);
    xdr::decoder in{input};
    parsed_header header;
    header.fixed = {
        .xid = in.get_u32(), .version = in.get_u32(), .credits = in.get_u32(), .type = message_type{in.get_u32()}};

    // ERR_CHUNK is shorter than the least that section 4.5 otherwise accepts.
    const message_type type = header.fixed.type;
    if (message.size() < (type == message_type::error ? fixed_header_bytes : min_header_bytes)) {
        header.fault = header_fault::too_short;
        return header;
    }
    if (header.fixed.version != transport_version) {
        header.fault = header_fault::wrong_version;
        return header;
    }

    if (type == message_type::msg || type == message_type::nomsg) {
        get_lists(in, lists);
    } else if (type == message_type::error) {
        get_error(in, header);
    } else {
        in.fail(xdr::errc::bad_discriminant);
    }
    header.fault = in.ok() ? header_fault::none : header_fault::malformed;
    header.size = in.offset();
    return header;
}

std::byte* write_header(std::byte* to, const fixed_header& fixed, const chunk_lists& lists) noexcept {
    to = put_words(to, fixed.xid, fixed.version, fixed.credits, fixed.type);
    for (const read_segment& each : lists.reads) { to = put_segment(put_words(to, true, each.position), each.source); }
    to = put_words(to, false);
    for (std::size_t index = 0; index < lists.write_chunks(); ++index) { to = put_chunk(to, lists.write_chunk(index)); }
    to = put_words(to, false);
    return lists.has_reply ? put_chunk(to, lists.reply) : put_words(to, false);
}

std::size_t error_bytes(error_type error) noexcept {
    return fixed_header_bytes + (error == error_type::version ? 3 : 1) * xdr::word_bytes;
}

void write_error(std::byte* to, const fixed_header& call, std::uint32_t credits, error_type error) noexcept {
    to = put_words(to, call.xid, call.version, credits, message_type::error, error);
    if (error == error_type::version) { put_words(to, transport_version, transport_version); }
}

}  // namespace rpcrdma::detail
