#pragma once
/// Both sides count a message from its header, so that their counters agree.

#include "rpcrdma/src/header.hpp"

#include <rpcrdma/statistics.hpp>

namespace rpcrdma::detail {

inline void count_form(message_type type, const chunk_lists& offered, counters& tally) noexcept {
    if (type == message_type::nomsg) {
        ++tally.long_calls;
    } else {
        ++(offered.reads.empty() ? tally.inline_calls : tally.read_chunk_calls);
    }
    for (const read_segment& each : offered.reads) { tally.read_chunk_bytes += each.source.length; }
    tally.write_chunk_bytes += total_length(offered.write_segments);
    tally.reply_chunk_bytes += total_length(offered.reply);
}

inline void count_reply(message_type type, const chunk_lists& echoed, counters& tally) noexcept {
    const std::uint64_t in_write_chunks = total_length(echoed.write_segments);
    if (type == message_type::nomsg) {
        ++tally.long_replies;
    } else {
        ++(in_write_chunks == 0 ? tally.inline_replies : tally.write_chunk_replies);
    }
    tally.written_bytes += in_write_chunks + total_length(echoed.reply);
}

}  // namespace rpcrdma::detail
