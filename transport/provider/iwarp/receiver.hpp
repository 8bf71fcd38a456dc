#pragma once

#include "transport/loop/scratch_blocks.hpp"
#include "transport/provider/iwarp/frame.hpp"
#include "transport/provider/iwarp/placement.hpp"

#include <sys/uio.h>

#include <array>
#include <memory>
#include <vector>

namespace rpcrdma::detail::iwarp {

/// Finds the frames in a TCP stream that is cut anywhere. It does no I/O itself.
///
/// Small frames are read ahead, many at once, and copied to their place. In a large one the socket is read straight
/// into place. So that one system call can take several of those, it guesses that the message goes on in frames of
/// the same size. What a wrong guess has put into the buffer is moved out, wiped, and parsed again.
class receiver {
public:
    receiver(placement& sink, bool crc, scratch_blocks& scratch) noexcept;

    /// Returns where to read next. The caller asks only while holds_back() is false.
    [[nodiscard]] std::span<iovec> prepare();
    /// Parses the `bytes` that were read into the iovecs from prepare().
    [[nodiscard]] fault commit(std::size_t bytes);
    /// Returns whether parsing has stopped at a Send that waits for a Receive.
    [[nodiscard]] bool holds_back() const noexcept { return phase_ == phase::waiting; }
    [[nodiscard]] fault resume();
    /// Gives back the scratch memory of the last read, unless something in it is held back.
    void end_read() noexcept {
        if (!holds_back()) { scratch_.give_back(ahead_); }
    }
    /// Frees what an idle receiver keeps.
    void trim() noexcept { spill_ = std::vector<std::byte>{}; }

    [[nodiscard]] bool between_frames() const noexcept { return phase_ == phase::header && edge_bytes_ == 0; }
    [[nodiscard]] bool has_seen_frame() const noexcept { return seen_frame_; }
    /// Returns what a Terminate quotes of the frame at fault: its length and header.
    [[nodiscard]] std::span<const std::byte> last_header() const noexcept {
        return std::span{header_}.first(header_bytes(header_.data()));
    }
    /// Returns whether the fault came only after the payload of a Read Request.
    [[nodiscard]] bool refused_read() const noexcept {
        return phase_ == phase::trailer && frame_.kind == operation::read_request;
    }

private:
    enum class phase : std::uint8_t { header, waiting, payload, trailer };

    static constexpr std::size_t max_guessed_frames = 8;
    /// What lies between two payloads: the trailer of one frame and the header of the next.
    using seam = std::array<std::byte, max_trailer_bytes + tagged_header_bytes>;

    void guess_next_frames();
    [[nodiscard]] bool is_seam(const iovec& filled) const noexcept;
    [[nodiscard]] bool is_in_place(const iovec& filled) noexcept;
    [[nodiscard]] bool is_at_seam(const iovec& filled) const noexcept;
    void gather_rest(std::span<const iovec> filled, std::size_t skip, std::size_t bytes);

    [[nodiscard]] fault parse(std::span<const std::byte>& input);
    void take_whole_sends(std::span<const std::byte>& input);
    [[nodiscard]] fault parse_header(std::span<const std::byte>& input);
    [[nodiscard]] fault begin_frame() noexcept;
    void parse_payload(std::span<const std::byte>& input) noexcept;
    [[nodiscard]] fault parse_trailer(std::span<const std::byte>& input);
    [[nodiscard]] bool fill_edge(std::span<std::byte> edge, std::span<const std::byte>& input) noexcept;

    placement& sink_;
    bool crc_;
    bool seen_frame_ = false;
    phase phase_ = phase::header;
    frame_header frame_;
    std::uint32_t payload_done_ = 0;
    checksum sum_;
    std::array<std::byte, untagged_header_bytes> header_{};
    std::array<std::byte, max_trailer_bytes> trailer_{};
    std::size_t edge_bytes_ = 0;  // How much of the header or the trailer has come so far.

    scratch_blocks& scratch_;
    scratch_blocks::block ahead_;
    bool expects_bulk_ = false;
    /// The iovecs of one read: payloads with a seam between each two, then a part of `ahead_`.
    std::vector<iovec> vectors_;
    std::array<seam, max_guessed_frames> seams_{};
    std::vector<std::byte> spill_;
    std::span<const std::byte> held_;  // The input that is still to be parsed, in `ahead_` or `spill_`.
};

}  // namespace rpcrdma::detail::iwarp
