#include "transport/tcp/record_reader.hpp"

#include "transport/loop/loop.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>

namespace rpcrdma::detail::tcp {
namespace {

constexpr std::size_t min_read_bytes = 2 * 1024;
constexpr std::size_t max_read_bytes = 64 * 1024;
constexpr std::size_t read_growth = 4;
/// After a large record comes most likely another, of which little should be copied.
constexpr std::size_t ahead_of_bulk_bytes = 8 * 1024;

// The steps in which a record's buffer grows. Only the first needs nobody's leave.
constexpr std::size_t small_record_bytes = 32 * 1024;
constexpr std::size_t usual_record_bytes = 1280 * 1024;  // This holds a WRITE of 1 MiB.
constexpr std::size_t growth_to_known_size = 16;
constexpr std::size_t growth_to_unknown_size = 4;
/// A peer that has sent so much of a record's last fragment may skip the first step.
constexpr std::size_t earnest_bytes = 4 * 1024;

/// AMD's processors copy at a third of the rate if the target lies up to 31 bytes further into its page than the
/// source, as a sender's page does behind a short RPC header. So a record starts a cache line late, if its last page
/// has room.
constexpr std::size_t skew_for(std::size_t record_bytes) noexcept {
    constexpr std::size_t page_bytes = 4096;
    constexpr std::size_t line_bytes = 64;
    return (record_bytes - 1) % page_bytes < page_bytes - line_bytes ? line_bytes : 0;
}

}  // namespace

std::span<iovec> record_reader::prepare() {
    // At most the start of a mark is left over.
    const std::size_t size =
        std::clamp(block_.size() * (was_block_filled_ ? read_growth : 1), min_read_bytes, max_read_bytes);
    const bool is_reused = block_.unique() && size == block_.size();
    if (is_reused || size != block_.size() || size - filled_ < size / 8) {
        xdr::bytes next = is_reused ? block_ : small_.take(size);
        std::copy(block_.data() + parsed_, block_.data() + filled_, next.data());
        filled_ -= parsed_;
        parsed_ = 0;
        block_ = std::move(next);
    }
    const std::size_t in_place = std::min({fragment_left_, record_.size() - record_bytes_, turn_bytes});
    const std::size_t room = block_.size() - filled_;
    const std::size_t ahead = fragment_left_ > ahead_of_bulk_bytes ? std::min(room, ahead_of_bulk_bytes) : room;
    vectors_ = {{{record_.data() + record_bytes_, in_place}, {block_.data() + filled_, ahead}}};
    return std::span{vectors_}.last(in_place > 0 ? 2 : 1);
}

void record_reader::commit(std::size_t bytes) noexcept {
    const std::size_t in_place = std::min(bytes, vectors_[0].iov_len);
    record_bytes_ += in_place;
    fragment_left_ -= in_place;
    filled_ += bytes - in_place;
    was_block_filled_ = filled_ == block_.size();
}

result<std::optional<xdr::bytes>> record_reader::next() {
    using found = std::optional<xdr::bytes>;
    for (;;) {
        if (!in_fragment_) {
            if (filled_ - parsed_ < xdr::word_bytes) { return found{}; }
            const auto mark = xdr::load<std::uint32_t>(block_.data() + parsed_);
            const std::size_t size = mark & ~last_fragment;
            if (size > max_record_bytes_ - record_bytes_) { return make_error_code(errc::record_too_large); }
            parsed_ += xdr::word_bytes;
            is_last_ = (mark & last_fragment) != 0;
            if (is_last_ && record_bytes_ == 0 && size <= filled_ - parsed_) {
                const std::size_t start = parsed_;
                parsed_ += size;
                return found{block_.slice(start, size)};
            }
            fragment_left_ = size;
            in_fragment_ = true;
        }
        const std::size_t size = std::min(fragment_left_, filled_ - parsed_);
        if (record_bytes_ + size > record_.size()) {
            room_wanted_ = next_buffer_bytes();
            if (room_wanted_ > small_record_bytes) { return found{}; }
            make_room();
        }
        std::copy_n(block_.data() + parsed_, size, record_.data() + record_bytes_);
        parsed_ += size;
        record_bytes_ += size;
        fragment_left_ -= size;
        if (fragment_left_ > 0) { return found{}; }
        in_fragment_ = false;
        if (is_last_) {
            const std::size_t length = std::exchange(record_bytes_, 0);
            return found{std::exchange(record_, {}).first(length)};
        }
    }
}

void record_reader::make_room() {
    const bool is_large = room_wanted_ > small_record_bytes;
    const std::size_t skew = is_large ? skew_for(room_wanted_) : 0;
    xdr::bytes larger = (is_large ? large_ : small_).take(std::exchange(room_wanted_, 0) + skew);
    larger.remove_prefix(skew);
    std::copy_n(record_.data(), record_bytes_, larger.data());
    record_ = std::move(larger);
}

void record_reader::trim() noexcept {
    if (parsed_ < filled_) { return; }
    block_ = {};
    parsed_ = filled_ = 0;
}

std::size_t record_reader::next_buffer_bytes() const noexcept {
    const std::size_t come = record_bytes_ + std::min(fragment_left_, filled_ - parsed_);
    const std::size_t most = is_last_ ? record_bytes_ + fragment_left_ : max_record_bytes_;
    if (come <= (is_last_ ? earnest_bytes : small_record_bytes)) { return std::min(most, small_record_bytes); }
    if (come <= usual_record_bytes) { return std::min(most, usual_record_bytes); }
    return std::min(most, come * (is_last_ ? growth_to_known_size : growth_to_unknown_size));
}

}  // namespace rpcrdma::detail::tcp
