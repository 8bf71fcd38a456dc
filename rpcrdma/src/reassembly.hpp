#pragma once
/// Reassembly: checks the chunks that a peer describes, and puts its message together from them.

#include "rpcrdma/src/chunk_encoder.hpp"
#include "rpcrdma/src/header.hpp"

#include <rpcrdma/xdr/message.hpp>

#include <span>
#include <vector>

namespace rpcrdma::detail {

/// The segments of a call that share a Position (RFC 8166, section 3.4.5).
struct read_chunk {
    std::uint32_t position = 0;
    std::uint32_t length = 0;
    /// Where the chunk belongs in the reduced stream.
    std::uint32_t offset = 0;
    std::span<const read_segment> segments;
};

/// Sorts a call's `reads` and groups them into `chunks`, of which the first is at position zero exactly
/// for RDMA_NOMSG. Returns false if they make no message of at most `max_message_bytes`; that calls for ERR_CHUNK.
[[nodiscard]] bool plan_reads(message_type type, std::vector<read_segment>& reads, std::size_t inline_bytes,
                              std::uint32_t max_message_bytes, std::vector<read_chunk>& chunks);

/// Makes the requester's `reply` from the inline `payload` and the offered buffers. None of their bytes may be
/// read before the fence. Returns false unless `echo` is a true echo of the call's chunks (RFC 8166, sections 3.4.6
/// and 4.3.3).
[[nodiscard]] bool assemble_reply(const call_chunks& chunks, std::span<const xdr::bytes> into, message_type type,
                                  const chunk_lists& echo, xdr::bytes payload, xdr::message& reply);

}  // namespace rpcrdma::detail
