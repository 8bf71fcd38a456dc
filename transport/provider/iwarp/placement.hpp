#pragma once

#include "transport/provider/iwarp/frame.hpp"
#include "transport/provider/iwarp/handshake.hpp"
#include "transport/provider/iwarp/stag_table.hpp"
#include "transport/provider/iwarp/transmitter.hpp"
#include "transport/provider/provider.hpp"
#include "transport/support/fifo.hpp"

#include <cstring>
#include <optional>
#include <vector>

namespace rpcrdma::detail::iwarp {

/// DDP and RDMAP on the receiving side: checks each frame's header, says where its payload goes, and acts on it once
/// it is whole (RFC 5041, section 7.1; RFC 5040, section 7.2).
class placement {
public:
    placement(stag_table& stags, transmitter& out, const negotiated& agreed) noexcept;

    void post_receive(const receive_request& buffer) { receives_.push_back(buffer); }
    /// Sends the Read Request. `next_wr_id` is as for the transmitter.
    void start_read(sge sink, std::uint32_t stag, std::uint64_t offset, std::uint64_t next_wr_id);

    /// Returns whether the frame has to wait for a Receive that the reader of `arrived()` may yet post.
    [[nodiscard]] bool must_wait(const frame_header& header) const noexcept;
    [[nodiscard]] fault begin(const frame_header& header) noexcept;
    /// Returns where the payload goes from its byte `done` on. The span may reach past the frame.
    [[nodiscard]] std::span<std::byte> target(std::uint32_t done) noexcept;
    /// Returns the memory after this frame's, if it holds nothing yet and the next frames are likely to fill it.
    [[nodiscard]] std::span<std::byte> likely_next() noexcept;
    [[nodiscard]] fault end();

    /// The fast path of begin() and end(), for a Send in one sound frame. Returns false if it has done nothing.
    [[nodiscard]] bool place_whole_send(std::uint32_t sequence, std::span<const std::byte> payload) {
        if (sequence != next_send_ || filling_ || ready_by_send_ || receives_.empty() ||
            payload.size() > receives_.back().buffer.length) {
            return false;
        }
        const receive_request& into = receives_.back();
        arrived_.add().set_received(into.id, static_cast<std::uint32_t>(payload.size()));
        std::memcpy(into.buffer.data, payload.data(), payload.size());
        receives_.pop_back();
        ++next_send_;
        return true;
    }

    /// Returns the completions of the Sends that have arrived whole.
    [[nodiscard]] fifo<completion>& arrived() noexcept { return arrived_; }
    /// Returns the wr_id of the oldest posted Read that is not complete.
    [[nodiscard]] std::optional<std::uint64_t> first_open_read() noexcept;
    [[nodiscard]] bool is_writing(std::uint32_t stag) const noexcept {
        return in_frame_ && frame_.kind == operation::write && frame_.stag == stag && frame_.payload_bytes > 0;
    }
    [[nodiscard]] bool is_inside_send() const noexcept { return filling_.has_value(); }
    /// Forgets every Receive. None is in use.
    void drop_receives() noexcept {
        receives_ = std::vector<receive_request>{};
        arrived_.shrink();
        reads_.shrink();
    }
    /// Returns the Read Request that end() has just refused.
    [[nodiscard]] std::span<const std::byte> read_request_body() const noexcept { return body_; }

private:
    struct open_read {
        sge sink;
        std::uint32_t stag = 0;
        std::uint32_t filled = 0;
        std::uint64_t next_wr_id = 0;
    };

    [[nodiscard]] fault begin_write() noexcept;
    [[nodiscard]] fault begin_read_response() noexcept;
    [[nodiscard]] fault begin_send() noexcept;
    [[nodiscard]] fault begin_read_request() noexcept;
    [[nodiscard]] fault end_send();
    [[nodiscard]] fault end_read_request();
    [[nodiscard]] bool is_ready_message(const frame_header& header) const noexcept;

    stag_table& stags_;
    transmitter& out_;
    frame_header frame_;
    bool in_frame_ = false;
    /// Where the payload goes, unless it is a Write's.
    std::span<std::byte> target_;
    /// Where the current Write starts in its buffer, and whether all from there on was untouched.
    std::uint32_t write_position_ = 0;
    bool write_is_fresh_ = false;

    std::vector<receive_request> receives_;  // The newest is used first, as the likeliest to be in cache.
    std::optional<receive_request> filling_;
    std::uint32_t filled_ = 0;
    bool ready_by_send_;
    std::uint32_t next_send_ = 1;
    std::uint32_t next_read_request_ = 1;
    fifo<completion> arrived_;

    fifo<open_read> reads_;
    std::uint32_t reads_started_ = 0;
    std::array<std::byte, read_request_bytes> body_{};
};

}  // namespace rpcrdma::detail::iwarp
