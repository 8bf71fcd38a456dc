#pragma once
/// The chunk encoder: the requester's choice of form for a call and for its reply (RFC 8166, section 3.5), and the
/// Read list, Write list and Reply chunk that follow from it. Linux's counterpart is rpcrdma_marshal_req().
///
///              fits the inline threshold   fits without a DDP-eligible item   otherwise
///     call     inline                      that item in a Read chunk          all in a position-zero Read chunk
///     reply    inline                      that item in a Write chunk         all in a Reply chunk
///
/// Owns: one connection's thresholds. All that belongs to a call is in its call_chunks.
/// Invariant: the header and the payload fit the call's threshold, and any reply within the bound fits what is offered.
/// Ends: the registration engine deregisters a call's chunks, and only then are they cleared for the next call.

#include "rpcrdma/src/call_shape.hpp"
#include "rpcrdma/src/header.hpp"
#include "rpcrdma/src/registration_engine.hpp"

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/decoder.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <optional>
#include <span>
#include <vector>

namespace rpcrdma::detail {

/// A call as it goes on one connection, with all that must live until its chunks are fenced.
/// One object serves call after call, so that nothing is allocated.
struct call_chunks {
    /// The memory of one Read chunk, before it is registered.
    struct source {
        std::uint32_t position = 0;
        cursor scattered;
        xdr::bytes copy;  ///< Stands in for memory that lies in too many pieces, or is dearer to register.

        [[nodiscard]] cursor range() const noexcept { return copy.empty() ? scattered : cursor{copy}; }
    };

    message_type type = message_type::msg;
    chunk_lists lists;
    /// The part of the RPC message that follows the header in the Send.
    cursor payload;
    registration_set registrations;

    /// One of these may stand in for the caller's buffer.
    std::vector<xdr::bytes> write_buffers;
    xdr::bytes reply_buffer;
    std::vector<source> sources;
    xdr::buffer reduced;

    /// Whether nothing has been encoded into it. A call always has a payload or a Read chunk.
    [[nodiscard]] bool is_clear() const noexcept { return payload.done() && type == message_type::msg; }
    /// The registrations must have been deregistered.
    void clear() noexcept;
};

struct encoder_settings {
    std::uint32_t call_threshold = 1024;
    std::uint32_t reply_threshold = 1024;
    /// Without this, a call has only what Linux's server handles: one Read chunk or a position-zero chunk, and one
    /// Write chunk or a Reply chunk.
    bool all_forms = false;
    /// This segment ends each Write chunk whose length is no multiple of 4, for responders that write the pad although
    /// section 3.4.6.2 forbids it.
    std::optional<segment> write_pad = {};
    /// Memory of up to this size that is in no arena is copied through the pool.
    std::uint32_t copy_threshold = 0;
    /// A pool that stays open to the responder, and outlives the encoder. With it, every chunk lies there.
    const xdr::pool* open_memory = nullptr;
};

class chunk_encoder {
public:
    /// Buffers for replies come from `memory`, which must serve this connection alone: a responder can report bytes
    /// that it never wrote.
    chunk_encoder(const registration_engine& engine, xdr::pool memory, const encoder_settings& settings) noexcept
        : engine_{engine}, memory_{std::move(memory)}, settings_{settings} {}

    /// Fills `chunks`, which is clear. After an error or std::bad_alloc the caller deregisters what it holds.
    [[nodiscard]] std::error_code encode(const xdr::buffer& message, const call_shape& call, call_chunks& chunks) const;
    /// Moves what assemble_reply() has found in a stand-in to the caller's buffer, and out of the responder's reach.
    /// Returns how many bytes it has copied. Throws std::bad_alloc.
    std::size_t copy_out(const call_chunks& chunks, std::span<const xdr::bytes> into, message_type type,
                         xdr::message& reply) const;

private:
    [[nodiscard]] bool prefers_copy(cursor range) const noexcept;
    [[nodiscard]] xdr::bytes take_for_chunk(std::size_t size) const;

    [[nodiscard]] std::error_code provide_for_reply(const call_shape& call, call_chunks& chunks) const;
    [[nodiscard]] std::size_t stage_write_buffers(const call_shape& call, std::size_t count, call_chunks& chunks) const;
    [[nodiscard]] std::error_code register_write_buffers(std::uint32_t xid, call_chunks& chunks) const;

    [[nodiscard]] bool stage_read_chunks(const xdr::buffer& message, std::size_t room, call_chunks& chunks) const;
    [[nodiscard]] std::size_t stage_source(std::size_t position, cursor range, call_chunks& chunks) const;
    [[nodiscard]] std::error_code register_sources(std::uint32_t xid, call_chunks& chunks) const;

    [[nodiscard]] bool needs_pad(const xdr::bytes& buffer) const noexcept;

    const registration_engine& engine_;
    xdr::pool memory_;
    encoder_settings settings_;
};

}  // namespace rpcrdma::detail
