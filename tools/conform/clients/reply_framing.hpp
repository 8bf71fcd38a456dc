#pragma once

#include "call.hpp"

namespace conform::clients {

/// Ways to send a reply that a trial may ask for.
struct reply_options {
    /// An rkey of the call's, for a Send With Invalidate.
    std::optional<std::uint32_t> invalidate = {};
    /// The whole reply goes into the Reply chunk, but the header tells of only this many bytes.
    std::optional<std::size_t> stated_bytes = {};
};

/// Fills the chunks that the call has offered and sends the reply, and judges whether those chunks were adequate.
/// If they were not, it sends ERR_CHUNK.
void send_reply(const call& made, std::uint32_t grant, const reply_options& options = {});

/// RDMA_ERROR for a call of that XID and version. ERR_VERS names the versions from `supported` to `supported`.
blob error_message(std::uint32_t xid, std::uint32_t version, std::uint32_t grant, std::uint32_t code,
                   std::uint32_t supported = 1);

std::size_t capacity_of(const wire_chunk& chunk) noexcept;

}  // namespace conform::clients
