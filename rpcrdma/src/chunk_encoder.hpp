#pragma once
/// The requester's choice of form for a call and for its reply (RFC 8166, section 3.5).

#include "rpcrdma/src/header.hpp"
#include "rpcrdma/src/registration.hpp"

#include <rpcrdma/procedure.hpp>
#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <optional>
#include <span>
#include <vector>

namespace rpcrdma::detail {

/// A call as RPC sees it.
struct call_shape {
    std::uint32_t xid = 0;
    const xdr::buffer* message = nullptr;
    /// `other_bytes` counts the RPC header too.
    reply_bound reply;
    /// The caller's buffers for its eligible results. Each that is not empty holds that result's bound.
    std::span<const xdr::bytes> into;
    /// Whether eligible items may leave the stream.
    bool placement = true;
};

/// A call as it goes on one connection, with all that must live until its chunks are fenced.
/// One object serves call after call, so that nothing is allocated.
struct offered_call {
    /// One Read chunk, before it is registered.
    struct source {
        std::uint32_t position = 0;
        cursor scattered;
        xdr::bytes copy;  ///< Stands in for memory that lies in too many pieces.

        [[nodiscard]] cursor range() const noexcept { return copy.empty() ? scattered : cursor{copy}; }
    };

    message_type type = message_type::msg;
    chunk_lists lists;
    /// What follows the header in the Send.
    cursor payload;
    registration_set registrations;

    std::vector<xdr::bytes> write_buffers;
    xdr::bytes reply_buffer;
    std::vector<source> sources;
    xdr::buffer reduced;

    /// Only after the registrations have been released.
    void clear() noexcept;
};

struct encoder_settings {
    std::uint32_t call_threshold = 1024;
    std::uint32_t reply_threshold = 1024;
    /// Otherwise only what the Linux server handles: one Read chunk or a position-zero chunk, and one Write chunk
    /// or a Reply chunk.
    bool all_forms = false;
    /// Ends each Write chunk of odd length, for responders that write the pad although section 3.4.6.2 forbids it.
    std::optional<segment> write_pad = {};
};

class chunk_encoder {
public:
    /// Buffers for replies come from `memory`, which must serve this connection alone: a responder can report bytes
    /// that it never wrote.
    chunk_encoder(registrar& device, xdr::pool memory, const encoder_settings& settings) noexcept
        : device_{device}, memory_{std::move(memory)}, settings_{settings} {}

    /// Fills `offer`, which is clear. After an error or std::bad_alloc the caller releases its registrations.
    [[nodiscard]] std::error_code encode(const call_shape& call, offered_call& offer) const;

private:
    [[nodiscard]] std::error_code provide_for_reply(const call_shape& call, offered_call& offer) const;
    [[nodiscard]] std::size_t stage_write_buffers(const call_shape& call, std::size_t count, offered_call& offer) const;
    [[nodiscard]] std::error_code expose_write_buffers(std::uint32_t xid, offered_call& offer) const;

    [[nodiscard]] bool stage_read_chunks(const xdr::buffer& message, std::size_t room, offered_call& offer) const;
    [[nodiscard]] std::size_t stage_source(std::size_t position, cursor range, offered_call& offer) const;
    [[nodiscard]] std::error_code expose_sources(std::uint32_t xid, offered_call& offer) const;

    [[nodiscard]] bool needs_pad(const xdr::bytes& buffer) const noexcept;

    registrar& device_;
    xdr::pool memory_;
    encoder_settings settings_;
};

}  // namespace rpcrdma::detail
