#pragma once
/// How a reply repeats the chunks of its call (RFC 8166, sections 3.4.6 and 4.3.3).

#include "probe.hpp"

namespace conform {

/// The echo of a chunk that has taken that many bytes.
inline wire_chunk filled(wire_chunk chunk, std::size_t bytes) {
    for (wire_segment& each : chunk) {
        each.length = static_cast<std::uint32_t>(std::min<std::size_t>(each.length, bytes));
        bytes -= each.length;
    }
    return chunk;
}

inline void expect_echo(const probe& link, const answer& got, const std::vector<wire_chunk>& wanted) {
    link.expect(got.whole[3] != rdma_error && got.header.writes == wanted,
                "each Write chunk with its segments as offered, and with the lengths written, in order");
}

inline void expect_reply_echo(const probe& link, const answer& got, const wire_chunk& room) {
    link.expect(got.is_success() &&
                    got.header.reply == filled(room, got.header.type == rdma_nomsg ? 4 * got.rpc.size() : 0),
                "a reply, and the Reply chunk with its segments as offered and the lengths written");
}

}  // namespace conform
