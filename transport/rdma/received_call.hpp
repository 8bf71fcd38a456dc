#pragma once

#include "rpcrdma/src/reassembly.hpp"
#include "rpcrdma/src/reply_layout.hpp"
#include "transport/rpc/incoming_call.hpp"

#include <algorithm>

namespace rpcrdma::detail {

/// A call that has come over RDMA, with its transport header.
class received_call final : public incoming_call {
public:
    received_call(xdr::pool scratch, std::uint32_t reply_threshold) noexcept
        : incoming_call{std::move(scratch)}, reply_threshold_{reply_threshold} {}

    [[nodiscard]] std::size_t max_reply_bytes() const noexcept override {
        // The reply's header echoes all of the call's but its Read list.
        const std::size_t header_bytes = lists.header_bytes() - lists.reads.size() * read_segment_bytes;
        const std::size_t inline_bytes = reply_threshold_ - std::min<std::size_t>(header_bytes, reply_threshold_);
        return std::max<std::size_t>(inline_bytes, total_length(lists.reply));
    }
    [[nodiscard]] std::size_t write_chunks() const noexcept override { return lists.write_chunks(); }
    [[nodiscard]] std::optional<std::size_t> write_chunk_bytes(std::size_t index) const noexcept override {
        if (index >= lists.write_chunks() || lists.write_chunk(index).empty()) { return std::nullopt; }
        return total_length(lists.write_chunk(index));
    }
    [[nodiscard]] bool has_room_for(const xdr::buffer& whole_reply) const override {
        if (lists.empty()) { return min_header_bytes + whole_reply.size() <= reply_threshold_; }
        chunk_lists offered = lists;
        return whole_reply.size() <= xdr::unbounded && reply_layout{}.plan(whole_reply, offered, reply_threshold_);
    }

    fixed_header fixed;
    /// See rdma_responder::arrivals_.
    std::uint64_t arrival = 0;
    chunk_lists lists;
    /// The Read list, grouped by position. Only the chunk_fetcher reads it.
    std::vector<read_chunk> read_chunks;

private:
    std::uint32_t reply_threshold_;
};

}  // namespace rpcrdma::detail
