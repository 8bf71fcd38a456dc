#include "transport/provider/iwarp/transmitter.hpp"

#include "rpcrdma/src/fast_path.hpp"

#include <algorithm>
#include <climits>
#include <cstring>

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::size_t staging_bytes = 32 * 1024;
static_assert(staging_bytes <= scratch_blocks::block_bytes);
/// Up to this size a copy is cheaper than another iovec.
constexpr std::size_t max_copied_bytes = 512;
constexpr std::size_t max_staged_frame_bytes = untagged_header_bytes + max_copied_bytes + max_trailer_bytes;
/// A frame stops short rather than lie in more pieces.
constexpr std::size_t max_frame_pieces = 32;
constexpr std::size_t max_batch_bytes = turn_bytes;
/// This is small enough that the kernel finds in the cache what the CRC has just read.
constexpr std::size_t max_crc_batch_bytes = 256 * 1024;

}  // namespace

transmitter::transmitter(stag_table& stags, bool crc, std::uint32_t frame_bytes, scratch_blocks& scratch) noexcept
    : stags_{stags},
      crc_{crc},
      frame_bytes_{frame_bytes},
      small_send_bytes_{std::min<std::size_t>(max_copied_bytes, frame_bytes - untagged_header_bytes - crc_bytes)},
      scratch_{scratch} {}

void transmitter::add(const work_request& work) {
    if (use_fast_paths) {
        const bool is_staged = stage_small_send(work);
        if (is_staged) { return; }
    }

    message added{.first = {}, .next_wr_id = work.wr_id + 1, .sges = work.sges, .pipe = work.pipe};
    frame_header& first = added.first;
    for (const sge& piece : work.local()) { first.payload_bytes += piece.length; }
    if (work.operation == opcode::write) {
        first.kind = operation::write;
        first.offset = work.remote_offset;
    } else {
        first.kind = work.operation == opcode::send ? operation::send : operation::send_invalidate;
        first.sequence = next_send_++;
    }
    if (work.operation != opcode::send) { first.stag = work.rkey; }
    queue_.push(added);
}

/// The fast path of add(): frames a small Send at once, if nothing before it is still to be framed. Returns false if it
/// has done nothing.
inline bool transmitter::stage_small_send(const work_request& work) {
    const sge& payload = work.sges[0];
    if (work.operation != opcode::send || work.sge_count != 1 || payload.length > small_send_bytes_ ||
        payload.length % xdr::word_bytes != 0 || framed_messages_ < queue_.size()) {
        return false;
    }
    if (written_ == framed_) { open_batch(); }
    if (written_ != batch_start_ || next_ + max_staged_frame_bytes > staging_.get() + staging_bytes ||
        vectors_.size() + 2 > IOV_MAX) {
        return false;
    }
    const std::uint32_t size = untagged_header_bytes + payload.length + crc_bytes;
    if (!ends_with_run_) {
        queue_.push({.first = {}});
        ++framed_messages_;
        ends_with_run_ = true;
    }
    framed_ += size;
    frame_edges_.push_back(framed_);
    queue_.back().next_wr_id = work.wr_id + 1;
    queue_.back().end = framed_;

    std::byte* const start = std::exchange(next_, next_ + size);
    std::byte* const trailer = start + size - crc_bytes;
    xdr::store(trailer, std::uint32_t{0});
    std::memcpy(write_header(start, {.payload_bytes = payload.length, .sequence = next_send_++}), payload.data,
                payload.length);
    if (crc_) {
        checksum sum;
        sum.add({start, trailer});
        sum.write(trailer);
    }
    return true;
}

void transmitter::add_read_request(const read_request& request, std::uint64_t next_wr_id) {
    queue_.push(
        {.first = {.kind = operation::read_request, .payload_bytes = read_request_bytes, .sequence = next_read_++},
         .next_wr_id = next_wr_id,
         .read = request});
}

void transmitter::add_read_response(const read_request& request) {
    queue_.push({.first = {.kind = operation::read_response,
                           .payload_bytes = request.length,
                           .stag = request.sink_stag,
                           .offset = request.sink_offset},
                 .read = request});
    ++read_responses_;
    if (request.length > 0) { ++stags_.find(request.source_stag)->readers; }
}

void transmitter::add_empty_write() { queue_.push({.first = {.kind = operation::write, .stag = unused_stag}}); }

std::span<iovec> transmitter::batch() {
    if (written_ == framed_) { open_batch(); }
    if (written_ == batch_start_) {
        while (framed_messages_ < queue_.size() && frame_next(queue_[framed_messages_])) {}
        seal_staged();
    }
    ends_with_run_ = false;
    const std::size_t end = piped_.empty() ? vectors_.size() : piped_.front().index;
    return std::span{vectors_}.first(end).subspan(first_vector_);
}

void transmitter::open_batch() {
    if (!staging_) { staging_ = scratch_.take(); }
    open_ = next_ = staging_.get();
    vectors_.clear();
    first_vector_ = 0;
    batch_start_ = framed_;
    frame_edges_.assign(1, framed_);
}

void transmitter::on_written(std::size_t bytes) noexcept {
    written_ += bytes;
    while (bytes > 0 && written_ < framed_) {
        iovec& first = vectors_[first_vector_];
        const std::size_t taken = std::min(bytes, first.iov_len);
        if (first.iov_base != nullptr) { first.iov_base = static_cast<std::byte*>(first.iov_base) + taken; }
        first.iov_len -= taken;
        bytes -= taken;
        if (first.iov_len > 0) { break; }
        if (first.iov_base == nullptr) { piped_.pop(); }
        ++first_vector_;
    }
    // Messages finish one by one, not by the batch: the peer may answer a message while the next is still leaving.
    for (; framed_messages_ > 0 && queue_.front().end <= written_; --framed_messages_) {
        const message done = queue_.pop();
        written_below_ = std::max(written_below_, done.next_wr_id);
        if (done.first.kind == operation::read_response) {
            --read_responses_;
            if (done.read.length > 0) { --stags_.find(done.read.source_stag)->readers; }
        }
    }
    if (idle()) { scratch_.give_back(staging_); }
}

void transmitter::trim() noexcept {
    if (!idle()) { return; }
    queue_.shrink();
    piped_.shrink();
    vectors_ = std::vector<iovec>{};
    frame_edges_ = std::vector<std::uint64_t>{};
}

std::vector<std::byte> transmitter::rest_of_frame() const {
    std::vector<std::byte> rest;
    if (written_ == framed_ || written_ == batch_start_) { return rest; }
    const std::size_t size = *std::ranges::lower_bound(frame_edges_, written_) - written_;
    for (auto next = vectors_.begin() + static_cast<std::ptrdiff_t>(first_vector_); rest.size() < size; ++next) {
        const std::size_t length = std::min(next->iov_len, size - rest.size());
        rest.resize(rest.size() + length);
        if (next->iov_base != nullptr) { std::memcpy(&rest[rest.size() - length], next->iov_base, length); }
    }
    return rest;
}

/// Adds one frame to the batch, unless that is full.
bool transmitter::frame_next(message& from) {
    if (next_ + max_staged_frame_bytes > staging_.get() + staging_bytes ||
        vectors_.size() + max_frame_pieces + 2 > IOV_MAX ||
        framed_ - written_ >= (crc_ ? max_crc_batch_bytes : max_batch_bytes)) {
        return false;
    }
    frame_header header = from.first;
    const std::uint32_t left = header.payload_bytes - framed_payload_;
    const bool is_piped = from.pipe >= 0;
    const std::uint32_t wanted =
        std::min(left, is_piped ? pipe_run::best_bytes : frame_bytes_ - header_bytes(header.kind) - crc_bytes);
    boost::container::small_vector<std::span<const std::byte>, max_frame_pieces> pieces;
    for (header.payload_bytes = 0; header.payload_bytes < wanted && pieces.size() < max_frame_pieces;) {
        const auto piece = payload_at(from, framed_payload_ + header.payload_bytes);
        pieces.push_back(piece.first(std::min<std::size_t>(piece.size(), wanted - header.payload_bytes)));
        header.payload_bytes += static_cast<std::uint32_t>(pieces.back().size());
    }
    // siw computes a wrong CRC if a TCP segment ends between pad and CRC. With CRCs each batch starts a segment.
    const std::size_t pad = xdr::pad_after(header.payload_bytes);
    if (crc_ && pad != 0 && framed_ != written_) { return false; }
    header.last = header.payload_bytes == left;
    header.offset += framed_payload_;

    checksum sum;
    std::byte* const start = std::exchange(next_, write_header(next_, header));
    const bool copied = !is_piped && header.payload_bytes <= max_copied_bytes;
    if (crc_ && !copied) { sum.add({start, next_}); }
    for (const auto piece : pieces) {
        if (copied) {
            next_ = std::ranges::copy(piece, next_).out;
        } else {
            if (crc_) { sum.add(piece); }
            refer_to(piece, from.pipe);
        }
    }
    std::byte* const trailer = next_;
    std::fill_n(trailer, max_trailer_bytes, std::byte{0});
    if (crc_) {
        sum.add({copied ? start : trailer, trailer + pad});
        sum.write(trailer + pad);
    }
    next_ += pad + crc_bytes;

    framed_ += header_bytes(header.kind) + header.payload_bytes + pad + crc_bytes;
    frame_edges_.push_back(framed_);
    framed_payload_ += header.payload_bytes;
    if (header.last) {
        from.end = framed_;
        framed_payload_ = 0;
        ++framed_messages_;
    }
    return true;
}

std::span<const std::byte> transmitter::payload_at(const message& from, std::uint32_t position) noexcept {
    if (from.first.kind == operation::read_request) {
        write_read_request(request_body_.data(), from.read);
        return request_body_;
    }
    if (from.first.kind == operation::read_response) {
        const tagged_buffer& source = *stags_.find(from.read.source_stag);
        return source.from(static_cast<std::uint32_t>(from.read.source_offset - source.first_offset) + position);
    }
    const sge* piece = from.sges.data();
    for (; position >= piece->length; ++piece) { position -= piece->length; }
    return {piece->data + position, piece->length - position};
}

void transmitter::refer_to(std::span<const std::byte> payload, int pipe) {
    seal_staged();
    if (pipe >= 0) { piped_.push({vectors_.size(), pipe}); }
    vectors_.push_back({pipe >= 0 ? nullptr : const_cast<std::byte*>(payload.data()), payload.size()});
}

void transmitter::seal_staged() {
    if (open_ == next_) { return; }
    vectors_.push_back({open_, static_cast<std::size_t>(next_ - open_)});
    open_ = next_;
}

}  // namespace rpcrdma::detail::iwarp
