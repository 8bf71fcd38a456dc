#pragma once

#include "transport/provider/iwarp/handshake.hpp"
#include "transport/provider/iwarp/placement.hpp"
#include "transport/provider/iwarp/receiver.hpp"
#include "transport/provider/iwarp/transmitter.hpp"

namespace rpcrdma::detail::iwarp {

/// An RDMAP stream after its handshake, with no I/O: work and bytes go in, bytes and completions come out.
class stream {
public:
    /// `segment_bytes` is TCP's maximum segment size.
    stream(stag_table& stags, const negotiated& agreed, std::uint32_t segment_bytes, scratch_blocks& scratch);
    stream(const stream&) = delete;
    stream& operator=(const stream&) = delete;

    void post(const work_request& work);
    void post_receive(const receive_request& buffer) { sink_.post_receive(buffer); }
    [[nodiscard]] bool has_completions() noexcept { return !sink_.arrived().empty() || has_send_completion(); }
    [[nodiscard]] std::size_t take_completions(std::span<completion> out) noexcept;

    [[nodiscard]] transmitter& out() noexcept { return out_; }
    [[nodiscard]] receiver& in() noexcept { return in_; }
    [[nodiscard]] std::uint64_t written() const noexcept { return out_.written(); }
    [[nodiscard]] bool is_inside_message() const noexcept { return !in_.between_frames() || sink_.is_inside_send(); }
    /// See queue_pair::rest().
    [[nodiscard]] bool rest() noexcept;
    /// A responder does not send first (RFC 5044, section 7.1.2).
    [[nodiscard]] bool wants_to_write() const noexcept {
        return !out_.idle() && (role_ == side::initiator || in_.has_seen_frame());
    }
    [[nodiscard]] bool uses(const tagged_buffer& buffer) const noexcept {
        return buffer.readers > 0 || sink_.is_writing(buffer.stag);
    }
    /// Returns the last bytes to send: the rest of the frame that is leaving, then a Terminate (RFC 5040, section 4.8).
    [[nodiscard]] std::vector<std::byte> terminate_bytes(fault cause) const;

private:
    /// Returns the wr_id below which all work is done.
    [[nodiscard]] std::uint64_t done_below() noexcept;
    [[nodiscard]] bool has_send_completion() noexcept { return !signaled_.empty() && signaled_.front() < done_below(); }

    side role_;
    bool crc_;
    transmitter out_;
    placement sink_;
    receiver in_;
    fifo<std::uint64_t> signaled_;
};

}  // namespace rpcrdma::detail::iwarp
