#include "transport/provider/iwarp/stag_table.hpp"

#include <sys/random.h>

#include <algorithm>
#include <cerrno>

namespace rpcrdma::detail::iwarp {
namespace {

/// Cards give a meaning to STag 0, and empty messages name STag 1.
constexpr std::uint32_t first_usable_stag = 0x100;

}  // namespace

std::span<std::byte> tagged_buffer::from(std::uint32_t position) const noexcept {
    const auto piece = std::ranges::upper_bound(extents, position, {}, &extent::end);
    const std::uint32_t start = piece == extents.begin() ? 0 : std::prev(piece)->end;
    return {piece->data + (position - start), piece->end - position};
}

result<remote_mr> stag_table::add(cursor run, remote_access access, std::uint32_t xid) {
    if (2 * (used_ + 1) > entries_.size()) { grow(); }
    const auto stag = draw_free_stag();
    if (!stag) { return stag.error(); }

    tagged_buffer& entry = place_of(*stag);
    entry.extents.clear();
    entry.length = 0;
    while (!run.done()) {
        const auto piece = run.next();
        entry.length += static_cast<std::uint32_t>(piece.size());
        entry.extents.push_back({piece.data(), entry.length});
    }
    entry.stag = *stag;
    entry.access = access;
    entry.invalidated = false;
    entry.first_offset = std::uint64_t{xid} << 32U;
    entry.written_end = 0;
    entry.readers = 0;
    ++used_;
    return remote_mr{.rkey = *stag, .length = entry.length, .offset = entry.first_offset, .index = *stag};
}

void stag_table::remove(tagged_buffer& entry) noexcept {
    entry.stag = 0;
    --used_;
}

result<std::uint32_t> stag_table::draw_free_stag() noexcept {
    for (;;) {
        if (random_left_ == 0) {
            if (::getrandom(random_.data(), sizeof random_, 0) < 0) {
                return std::error_code{errno, std::system_category()};
            }
            random_left_ = random_.size();
        }
        const std::uint32_t stag = random_[--random_left_];
        if (stag >= first_usable_stag && place_of(stag).stag == 0) { return stag; }
    }
}

void stag_table::grow() {
    // STags that differ in their low bits still do with one bit more.
    std::vector<tagged_buffer> old(2 * entries_.size());
    old.swap(entries_);
    for (tagged_buffer& entry : old) {
        if (entry.stag != 0) { place_of(entry.stag) = std::move(entry); }
    }
}

}  // namespace rpcrdma::detail::iwarp
