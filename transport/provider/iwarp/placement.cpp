#include "transport/provider/iwarp/placement.hpp"

#include <limits>

namespace rpcrdma::detail::iwarp {
namespace {

bool is_send(operation kind) noexcept { return kind >= operation::send && kind < operation::terminate; }

bool wraps(std::uint64_t offset, std::uint32_t length) noexcept {
    return length - 1 > std::numeric_limits<std::uint64_t>::max() - offset;
}

bool inside(const tagged_buffer& buffer, std::uint64_t offset, std::uint32_t length) noexcept {
    const std::uint64_t position = offset - buffer.first_offset;  // This is huge if `offset` lies before the buffer.
    return position <= buffer.length && length <= buffer.length - position;
}

}  // namespace

placement::placement(stag_table& stags, transmitter& out, const negotiated& agreed) noexcept
    : stags_{stags}, out_{out}, ready_by_send_{agreed.role == side::responder && agreed.ready == operation::send} {}

void placement::start_read(sge sink, std::uint32_t stag, std::uint64_t offset, std::uint64_t next_wr_id) {
    // The sink is in no table, so only the Response that we expect can reach it (RFC 5040, section 5.2.2).
    ++reads_started_;
    const std::uint32_t sink_stag = reads_started_ << 8U | 1U;
    reads_.push({.sink = sink, .stag = sink_stag, .next_wr_id = next_wr_id});
    out_.add_read_request({.sink_stag = sink_stag, .length = sink.length, .source_stag = stag, .source_offset = offset},
                          next_wr_id);
}

bool placement::must_wait(const frame_header& header) const noexcept {
    return receives_.empty() && is_send(header.kind) && !filling_ && !arrived_.empty();
}

fault placement::begin(const frame_header& header) noexcept {
    frame_ = header;
    in_frame_ = true;
    switch (header.kind) {
    case operation::write: return begin_write();
    case operation::read_response: return begin_read_response();
    case operation::read_request: return begin_read_request();
    case operation::terminate: return fault::terminated_by_peer;  // Peers disagree on how its cause is laid out.
    default: return begin_send();
    }
}

std::span<std::byte> placement::target(std::uint32_t done) noexcept {
    if (frame_.kind != operation::write) { return target_.subspan(done); }
    return stags_.find(frame_.stag)->from(write_position_ + done);
}

std::span<std::byte> placement::likely_next() noexcept {
    const bool continues =
        frame_.kind == operation::read_response || (frame_.kind == operation::write && write_is_fresh_);
    return continues && !frame_.last ? target(frame_.payload_bytes - 1).subspan(1) : std::span<std::byte>{};
}

fault placement::end() {
    in_frame_ = false;
    switch (frame_.kind) {
    case operation::write: return fault::none;
    case operation::read_request: return end_read_request();
    case operation::read_response:
        reads_.front().filled += frame_.payload_bytes;
        if (frame_.last) { reads_.pop(); }
        return fault::none;
    default: return end_send();
    }
}

std::optional<std::uint64_t> placement::first_open_read() noexcept {
    for (std::size_t index = 0; index < reads_.size(); ++index) {
        if (reads_[index].next_wr_id != 0) { return reads_[index].next_wr_id - 1; }
    }
    return std::nullopt;
}

fault placement::begin_write() noexcept {
    if (frame_.payload_bytes == 0) { return fault::none; }  // Its STag is not checked (RFC 5041, section 5.2).
    tagged_buffer* buffer = stags_.find_open(frame_.stag);
    if (buffer == nullptr) { return fault::bad_stag; }
    if (buffer->access != remote_access::write) { return fault::wrong_access; }
    if (wraps(frame_.offset, frame_.payload_bytes)) { return fault::offset_wraps; }
    if (!inside(*buffer, frame_.offset, frame_.payload_bytes)) { return fault::out_of_bounds; }

    write_position_ = static_cast<std::uint32_t>(frame_.offset - buffer->first_offset);
    write_is_fresh_ = write_position_ >= buffer->written_end;
    buffer->written_end = std::max(buffer->written_end, write_position_ + frame_.payload_bytes);
    return fault::none;
}

fault placement::begin_read_response() noexcept {
    if (reads_.empty()) { return fault::bad_opcode; }
    const open_read& read = reads_.front();
    const std::uint32_t left = read.sink.length - read.filled;
    if (frame_.payload_bytes > 0 && frame_.stag != read.stag) { return fault::bad_stag; }
    if ((frame_.payload_bytes > 0 && frame_.offset != read.filled) || frame_.payload_bytes > left ||
        (frame_.last && frame_.payload_bytes < left)) {
        return fault::out_of_bounds;
    }
    target_ = {read.sink.data + read.filled, left};
    return fault::none;
}

fault placement::begin_send() noexcept {
    if (frame_.sequence != next_send_) { return fault::bad_sequence; }
    if (frame_.offset != filled_) { return fault::bad_message_offset; }
    if (is_ready_message(frame_)) { return fault::none; }
    if (!filling_) {
        if (receives_.empty()) { return fault::no_receive; }
        filling_ = receives_.back();
        receives_.pop_back();
    }
    target_ = {filling_->buffer.data + filled_, filling_->buffer.length - filled_};
    return frame_.payload_bytes <= target_.size() ? fault::none : fault::message_too_long;
}

fault placement::begin_read_request() noexcept {
    if (frame_.sequence != next_read_request_) { return fault::bad_sequence; }
    if (frame_.offset != 0) { return fault::bad_message_offset; }
    target_ = body_;
    return frame_.last && frame_.payload_bytes == read_request_bytes ? fault::none : fault::malformed;
}

fault placement::end_send() {
    filled_ += frame_.payload_bytes;
    if (!frame_.last) { return fault::none; }
    ++next_send_;
    ready_by_send_ = false;
    if (!filling_) { return fault::none; }  // It was the ready-to-receive message.

    completion done{.from = completion::queue::receive, .id = filling_->id, .length = filled_, .invalidated = {}};
    if (invalidates(frame_.kind)) {
        tagged_buffer* buffer = stags_.find_open(frame_.stag);
        if (buffer == nullptr || buffer->readers > 0) { return fault::cannot_invalidate; }
        buffer->invalidated = true;
        done.invalidated = frame_.stag;
    }
    arrived_.push(done);
    filling_.reset();
    filled_ = 0;
    return fault::none;
}

fault placement::end_read_request() {
    ++next_read_request_;
    const read_request request = parse_read_request(body_.data());
    if (out_.read_responses() == max_read_depth) { return fault::too_many_reads; }
    if (request.length > 0) {
        const tagged_buffer* source = stags_.find_open(request.source_stag);
        if (source == nullptr) { return fault::bad_read_stag; }
        if (source->access != remote_access::read) { return fault::wrong_access; }
        if (wraps(request.source_offset, request.length)) { return fault::read_offset_wraps; }
        if (!inside(*source, request.source_offset, request.length)) { return fault::read_out_of_bounds; }
    }
    out_.add_read_response(request);
    return fault::none;
}

bool placement::is_ready_message(const frame_header& header) const noexcept {
    return ready_by_send_ && !filling_ && header.last && header.payload_bytes == 0;
}

}  // namespace rpcrdma::detail::iwarp
