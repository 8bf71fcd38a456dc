#include "transport/provider/iwarp/receiver.hpp"

#include "rpcrdma/src/fast_path.hpp"
#include "rpcrdma/src/words.hpp"

#include <algorithm>

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::size_t ahead_bytes = scratch_blocks::block_bytes;
/// After bulk data comes a short Send and, most likely, more bulk data, of which little should be copied.
constexpr std::size_t ahead_of_bulk_bytes = 1024;
/// Below this a system call costs more than a copy.
constexpr std::size_t min_bulk_frame_bytes = 16 * 1024;

std::span<std::byte> span_of(const iovec& vector) noexcept {
    return {static_cast<std::byte*>(vector.iov_base), vector.iov_len};
}

}  // namespace

receiver::receiver(placement& sink, bool crc, scratch_blocks& scratch) noexcept
    : sink_{sink}, crc_{crc}, scratch_{scratch} {}

std::span<iovec> receiver::prepare() {
    if (!ahead_) { ahead_ = scratch_.take(); }
    vectors_.clear();
    if (phase_ == phase::payload && frame_.payload_bytes >= min_bulk_frame_bytes) {
        const std::size_t left = frame_.payload_bytes - payload_done_;
        const auto place = sink_.target(payload_done_);
        vectors_.push_back({place.data(), std::min(place.size(), left)});
        if (place.size() >= left) { guess_next_frames(); }
        expects_bulk_ = true;
    }
    vectors_.push_back({ahead_.get(), expects_bulk_ ? ahead_of_bulk_bytes : ahead_bytes});
    return vectors_;
}

void receiver::guess_next_frames() {
    auto room = sink_.likely_next();
    for (seam& between : seams_) {
        if (room.empty()) { break; }
        const std::size_t size = std::min<std::size_t>(room.size(), frame_.payload_bytes);
        vectors_.push_back({between.data(), trailer_bytes(frame_.payload_bytes) + tagged_header_bytes});
        vectors_.push_back({room.data(), size});
        room = room.subspan(size);
    }
}

fault receiver::commit(std::size_t bytes) {
    if (vectors_.size() == 1 && bytes == ahead_of_bulk_bytes) { expects_bulk_ = false; }
    std::span<const iovec> filled = vectors_;
    for (; filled.size() > 1 && bytes > 0; filled = filled.subspan(1)) {
        const std::size_t size = std::min(bytes, filled.front().iov_len);
        std::span<const std::byte> input = span_of(filled.front()).first(size);
        if (!is_seam(filled.front())) {
            if (is_in_place(filled.front())) { parse_payload(input); }
        } else if (is_at_seam(filled.front())) {
            if (const fault error = parse(input); error != fault::none) { return error; }
        }
        if (!input.empty() || holds_back()) {
            gather_rest(filled, size - input.size(), bytes);
            return parse(held_);
        }
        bytes -= size;
    }
    held_ = {ahead_.get(), bytes};
    return parse(held_);
}

fault receiver::resume() {
    const fault error = begin_frame();
    return error != fault::none ? error : parse(held_);
}

bool receiver::is_seam(const iovec& filled) const noexcept {
    return std::ranges::any_of(seams_, [&](const seam& each) { return each.data() == filled.iov_base; });
}

bool receiver::is_in_place(const iovec& filled) noexcept {
    return phase_ == phase::payload && sink_.target(payload_done_).data() == filled.iov_base;
}

/// Returns whether the parser expects exactly this seam next. Otherwise some of the seam would be payload, and be
/// copied over bytes that have not been parsed yet.
bool receiver::is_at_seam(const iovec& filled) const noexcept {
    return phase_ == phase::trailer && edge_bytes_ == 0 &&
           filled.iov_len == trailer_bytes(frame_.payload_bytes) + tagged_header_bytes;
}

/// Moves the first `bytes` of `filled`, less the first `skip`, to where they can be parsed again.
void receiver::gather_rest(std::span<const iovec> filled, std::size_t skip, std::size_t bytes) {
    spill_.clear();
    for (; bytes > 0; filled = filled.subspan(1)) {
        const auto used = span_of(filled.front()).first(std::min(bytes, filled.front().iov_len));
        const auto strayed = used.subspan(skip);
        skip = 0;
        spill_.insert(spill_.end(), strayed.begin(), strayed.end());
        std::ranges::fill(strayed, std::byte{0});  // They may belong to another call.
        bytes -= used.size();
    }
    held_ = spill_;
}

fault receiver::parse(std::span<const std::byte>& input) {
    fault error = fault::none;
    while (!input.empty() && error == fault::none) {
        switch (phase_) {
        case phase::header:
            if (use_fast_paths && edge_bytes_ == 0 && !crc_) { take_whole_sends(input); }
            if (!input.empty()) { error = parse_header(input); }
            break;
        case phase::payload: parse_payload(input); break;
        case phase::trailer: error = parse_trailer(input); break;
        case phase::waiting: return fault::none;
        }
    }
    return error;
}

/// The fast path of parse(), for the frames at the front that are each a whole Send.
void receiver::take_whole_sends(std::span<const std::byte>& input) {
    constexpr std::uint16_t whole_send = last_bit | ddp_version_1 | rdmap_version_1 | static_cast<int>(operation::send);
    auto rest = input;
    while (rest.size() >= untagged_header_bytes) {
        const std::byte* const row = rest.data();
        const std::uint32_t framed_bytes = length_bytes + xdr::load<std::uint16_t>(row);
        const std::size_t size = xdr::padded(framed_bytes) + crc_bytes;
        // After the STag, which a plain Send does not use, come the queue, the MSN and the offset.
        if (xdr::load<std::uint16_t>(row + length_bytes) != whole_send || framed_bytes < untagged_header_bytes ||
            size > rest.size() || (word_at(row, 2) | word_at(row, 4)) != 0 ||
            !sink_.place_whole_send(word_at(row, 3), rest.first(framed_bytes).subspan(untagged_header_bytes))) {
            break;
        }
        seen_frame_ = true;
        rest = rest.subspan(size);
    }
    input = rest;
}

fault receiver::parse_header(std::span<const std::byte>& input) {
    if (edge_bytes_ == 0 && input.size() >= header_.size()) [[likely]] {
        std::copy_n(input.data(), header_.size(), header_.data());
        input = input.subspan(header_bytes(header_.data()));
    } else if (!fill_edge(std::span{header_}.first(tagged_header_bytes), input) ||
               !fill_edge(std::span{header_}.first(header_bytes(header_.data())), input)) {
        return fault::none;
    }
    edge_bytes_ = 0;
    if (const fault error = iwarp::parse_header(header_.data(), frame_); error != fault::none) { return error; }
    if (!sink_.must_wait(frame_)) { return begin_frame(); }
    phase_ = phase::waiting;
    return fault::none;
}

fault receiver::begin_frame() noexcept {
    if (const fault error = sink_.begin(frame_); error != fault::none) { return error; }
    if (crc_) {
        sum_ = {};
        sum_.add(last_header());
    }
    payload_done_ = 0;
    phase_ = frame_.payload_bytes > 0 ? phase::payload : phase::trailer;
    return fault::none;
}

void receiver::parse_payload(std::span<const std::byte>& input) noexcept {
    const auto place = sink_.target(payload_done_);
    const auto part =
        input.first(std::min({input.size(), place.size(), std::size_t{frame_.payload_bytes - payload_done_}}));
    if (part.data() != place.data()) { std::ranges::copy(part, place.data()); }
    if (crc_) { sum_.add(part); }
    input = input.subspan(part.size());
    payload_done_ += static_cast<std::uint32_t>(part.size());
    if (payload_done_ == frame_.payload_bytes) { phase_ = phase::trailer; }
}

fault receiver::parse_trailer(std::span<const std::byte>& input) {
    const auto trailer = std::span{trailer_}.first(trailer_bytes(frame_.payload_bytes));
    if (!crc_ && edge_bytes_ == 0 && input.size() >= trailer.size()) [[likely]] {
        input = input.subspan(trailer.size());
    } else if (!fill_edge(trailer, input)) {
        return fault::none;
    }
    edge_bytes_ = 0;
    if (crc_) {
        sum_.add(trailer.first(trailer.size() - crc_bytes));
        if (!sum_.matches(trailer.last(crc_bytes).data())) { return fault::bad_crc; }
    }
    if (const fault error = sink_.end(); error != fault::none) { return error; }
    seen_frame_ = true;
    phase_ = phase::header;
    return fault::none;
}

/// Returns whether `edge` is full.
bool receiver::fill_edge(std::span<std::byte> edge, std::span<const std::byte>& input) noexcept {
    if (edge_bytes_ >= edge.size()) { return true; }
    const std::size_t size = std::min(edge.size() - edge_bytes_, input.size());
    std::copy_n(input.data(), size, &edge[edge_bytes_]);
    input = input.subspan(size);
    edge_bytes_ += size;
    return edge_bytes_ == edge.size();
}

}  // namespace rpcrdma::detail::iwarp
