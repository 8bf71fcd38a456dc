#pragma once
/// Both sides count a message from its header, so that their counters agree.

#include "rpcrdma/src/header.hpp"

#include <rpcrdma/statistics.hpp>

namespace rpcrdma::detail {

inline void count_form(message_type type, const chunk_lists& offered, counters& counts) noexcept {
    if (type == message_type::nomsg) {
        ++counts.long_calls;
    } else if (offered.reads.empty()) {
        ++counts.inline_calls;
    } else {
        ++counts.read_chunk_calls;
    }
    for (const read_segment& each : offered.reads) { counts.read_chunk_bytes += each.source.length; }
    counts.write_chunk_bytes += total_length(offered.write_segments);
    counts.reply_chunk_bytes += total_length(offered.reply);
}

inline void count_reply(message_type type, const chunk_lists& echoed, counters& counts) noexcept {
    const std::uint64_t in_write_chunks = total_length(echoed.write_segments);
    if (type == message_type::nomsg) {
        ++counts.long_replies;
    } else if (in_write_chunks == 0) {
        ++counts.inline_replies;
    } else {
        ++counts.write_chunk_replies;
    }
    counts.written_bytes += in_write_chunks + total_length(echoed.reply);
}

}  // namespace rpcrdma::detail
