#include "transport/provider/iwarp/stream.hpp"

#include <algorithm>

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::uint32_t min_frame_bytes = 136;  // This holds a ULPDU of 128 (RFC 5044, section 4.5).

// The word that starts a Terminate: layer, type and code, then what follows.
constexpr unsigned cause_shift_bits = 16;
constexpr std::uint32_t quotes_header = 0xc000;
constexpr std::uint32_t quotes_read_request = 0x2000;

/// Software takes frames of any size. Cards may need each in one TCP segment, and all of them ask for CRCs.
std::uint32_t frame_bytes_for(bool crc, std::uint32_t segment_bytes) noexcept {
    return crc ? std::clamp(segment_bytes / 4 * 4, min_frame_bytes, max_frame_bytes) : max_frame_bytes;
}

}  // namespace

stream::stream(stag_table& stags, const negotiated& agreed, std::uint32_t segment_bytes, scratch_blocks& scratch)
    : role_{agreed.role},
      crc_{agreed.crc},
      out_{stags, agreed.crc, frame_bytes_for(agreed.crc, segment_bytes), scratch},
      sink_{stags, out_, agreed},
      in_{sink_, agreed.crc, scratch} {
    if (role_ != side::initiator) { return; }
    if (agreed.ready == operation::write) { out_.add_empty_write(); }
    if (agreed.ready == operation::read_request) { sink_.start_read({}, unused_stag, 0, 0); }
}

void stream::post(const work_request& work) {
    if (work.operation == opcode::read) {
        sink_.start_read(work.sges[0], work.rkey, work.remote_offset, work.wr_id + 1);
    } else {
        out_.add(work);
    }
    if (work.signaled) { signaled_.push(work.wr_id); }
}

std::size_t stream::take_completions(std::span<completion> out) noexcept {
    std::size_t count = 0;
    if (!out.empty() && has_send_completion()) {
        const std::uint64_t below = done_below();
        while (!signaled_.empty() && signaled_.front() < below) { signaled_.pop(); }
        out[count++] = {.from = completion::queue::send, .id = below - 1, .invalidated = {}};
    }
    return count + sink_.arrived().pop_into(out.subspan(count));
}

bool stream::rest() noexcept {
    if (is_inside_message() || has_completions()) { return false; }
    in_.trim();
    out_.trim();
    signaled_.shrink();
    sink_.drop_receives();
    return true;
}

std::vector<std::byte> stream::terminate_bytes(fault cause) const {
    std::array<std::byte, xdr::word_bytes + untagged_header_bytes + read_request_bytes> room{};
    std::byte* body_end = room.data() + xdr::word_bytes;
    std::uint32_t control = static_cast<std::uint32_t>(cause) << cause_shift_bits;
    const auto quote = [&](std::uint32_t flag, std::span<const std::byte> bytes) {
        control |= flag;
        body_end = std::ranges::copy(bytes, body_end).out;
    };
    if (cause < fault::bad_crc) {  // The faults of MPA itself quote nothing.
        quote(quotes_header, in_.last_header());
        if (in_.refused_read()) { quote(quotes_read_request, sink_.read_request_body()); }
    }
    const std::span body{room.data(), body_end};
    xdr::store(body.data(), control);

    std::vector<std::byte> bytes = out_.rest_of_frame();
    const std::size_t start = bytes.size();
    bytes.resize(start + untagged_header_bytes + body.size() + crc_bytes);
    const frame_header header{
        .kind = operation::terminate, .payload_bytes = static_cast<std::uint32_t>(body.size()), .sequence = 1};
    std::byte* const end = std::ranges::copy(body, write_header(&bytes[start], header)).out;
    if (crc_) {
        checksum sum;
        sum.add({&bytes[start], end});
        sum.write(end);
    }
    return bytes;
}

std::uint64_t stream::done_below() noexcept {
    return std::min(out_.written_below(), sink_.first_open_read().value_or(out_.written_below()));
}

}  // namespace rpcrdma::detail::iwarp
