#include "xdr/src/cursor.hpp"

namespace rpcrdma::detail {
namespace {

std::uintptr_t address_of(const std::byte* data) noexcept { return reinterpret_cast<std::uintptr_t>(data); }

bool can_jump(std::uintptr_t from, std::uintptr_t to, const run_limits& limits) noexcept {
    switch (limits.joins) {
    case joining::touching: return false;
    // A page list has no room for a gap inside a page, so both sides of the seam count.
    case joining::page_seams: return from % limits.page_bytes == 0 && to % limits.page_bytes == 0;
    case joining::any: break;
    }
    return true;
}

}  // namespace

cursor cursor::take(std::uint32_t length) noexcept {
    assert(length <= remaining_);
    cursor taken = *this;
    taken.remaining_ = length;
    while (length > 0 && length >= front().size()) { length -= static_cast<std::uint32_t>(next().size()); }
    offset_ += length;
    remaining_ -= length;
    return taken;
}

cursor cursor::take_run(const run_limits& limits) noexcept {
    assert(!done() && limits.max_pages > 0);
    const std::uint64_t page = limits.page_bytes;
    cursor run = *this;
    std::uint64_t room = limits.max_pages * page;  // Bytes of the run's pages that lie after `end`.
    std::uintptr_t end = address_of(front().data());
    room -= end % page;

    while (!done()) {
        const auto span = front();
        const std::uintptr_t start = address_of(span.data());
        if (start != end) {
            // A jump gives up the rest of this page and the front of the next.
            const std::uint64_t lost = (page - end % page) % page + start % page;
            if (!can_jump(end, start, limits) || lost >= room) { break; }
            room -= lost;
        }
        if (span.size() >= room) {
            take(static_cast<std::uint32_t>(room));
            break;
        }
        room -= span.size();
        end = start + span.size();
        next();
    }
    run.remaining_ -= remaining_;
    return run;
}

std::size_t cursor::count_runs(const run_limits& limits) const noexcept {
    std::size_t count = 0;
    for (cursor rest = *this; !rest.done(); rest.take_run(limits)) { ++count; }
    return count;
}

}  // namespace rpcrdma::detail
