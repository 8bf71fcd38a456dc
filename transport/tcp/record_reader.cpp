#include "transport/tcp/record_reader.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/xdr/wire.hpp>

#include <algorithm>

namespace rpcrdma::detail::tcp {
namespace {

constexpr std::size_t block_bytes = 64 * 1024;
constexpr std::size_t min_read_bytes = 8 * 1024;

}  // namespace

std::span<iovec> record_reader::prepare() {
    // At most the start of a mark is left over.
    if (const bool unique = block_.unique(); unique || block_.size() - filled_ < min_read_bytes) {
        xdr::bytes next = unique ? block_ : memory_.take(block_bytes);
        std::copy(block_.data() + parsed_, block_.data() + filled_, next.data());
        filled_ -= parsed_;
        parsed_ = 0;
        block_ = std::move(next);
    }
    // After a large record comes most likely another, of which little should be copied.
    const std::size_t ahead = fragment_left_ > min_read_bytes ? min_read_bytes : block_.size() - filled_;
    vectors_ = {{{record_.data() + record_bytes_, fragment_left_}, {block_.data() + filled_, ahead}}};
    return std::span{vectors_}.last(fragment_left_ > 0 ? 2 : 1);
}

void record_reader::commit(std::size_t bytes) noexcept {
    const std::size_t in_place = std::min(bytes, fragment_left_);
    record_bytes_ += in_place;
    fragment_left_ -= in_place;
    filled_ += bytes - in_place;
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
            make_room(size);
            fragment_left_ = size;
            in_fragment_ = true;
        }
        const std::size_t size = std::min(fragment_left_, filled_ - parsed_);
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

void record_reader::make_room(std::size_t size) {
    const std::size_t needed = record_bytes_ + size;
    if (needed <= record_.size()) { return; }
    constexpr std::size_t growth = 4;
    xdr::bytes larger = memory_.take(is_last_ ? needed : std::min(growth * needed, max_record_bytes_));
    std::copy_n(record_.data(), record_bytes_, larger.data());
    record_ = std::move(larger);
}

}  // namespace rpcrdma::detail::tcp
