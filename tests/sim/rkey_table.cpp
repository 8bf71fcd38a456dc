#include "tests/sim/rkey_table.hpp"

#include "tests/sim/rules.hpp"

namespace rpcrdma::sim {
namespace {

/// The low half of every offset. It is not 0, so that a peer who ignores the offset is caught.
constexpr std::uint64_t first_byte_offset = 0x1000;
constexpr int xid_shift_bits = 32;

/// Pieces that touch become one extent.
extents extents_of(detail::cursor run) {
    extents joined;
    while (!run.done()) {
        const auto piece = run.next();
        if (!joined.empty() && joined.back().data() + joined.back().size() == piece.data()) {
            joined.back() = {joined.back().data(), joined.back().size() + piece.size()};
        } else {
            joined.push_back(piece);
        }
    }
    return joined;
}

/// Shares no code with cursor::take_run(), which it is there to check.
void check_run(const extents& run, const detail::run_limits& limits) {
    require(!run.empty(), "exposed an empty run");
    require(run.size() == 1 || limits.joins != detail::joining::touching,
            "exposed a run with a gap on a device that joins only pieces that touch");

    std::uint64_t pages = 0;
    for (const auto& extent : run) {
        const auto start = reinterpret_cast<std::uintptr_t>(extent.data());
        const auto end = start + extent.size();
        const bool starts_well = &extent == &run.front() || start % limits.page_bytes == 0;
        const bool ends_well = &extent == &run.back() || end % limits.page_bytes == 0;
        require(limits.joins != detail::joining::page_seams || (starts_well && ends_well),
                "exposed a run with a seam inside a page");
        pages += (end - 1) / limits.page_bytes - start / limits.page_bytes + 1;
    }
    require(pages <= limits.max_pages, "exposed a run of {} pages where the device takes {}", pages, limits.max_pages);
}

extents part_of(const extents& whole, std::size_t skip, std::size_t length) {
    extents part;
    for (auto extent : whole) {
        const std::size_t skipped = std::min(skip, extent.size());
        skip -= skipped;
        extent = extent.subspan(skipped, std::min(length, extent.size() - skipped));
        length -= extent.size();
        if (!extent.empty()) { part.push_back(extent); }
    }
    return part;
}

}  // namespace

detail::remote_mr rkey_table::register_remote(detail::cursor run, detail::remote_access access, std::uint32_t xid) {
    extents memory = extents_of(run);
    check_run(memory, profile_.limits);

    const detail::remote_mr named{.rkey = network_.fresh_key(),
                                  .length = run.remaining(),
                                  .offset = std::uint64_t{xid} << xid_shift_bits | first_byte_offset,
                                  .index = network_.fresh_key()};
    const phase first = profile_.capabilities.registration.binds_windows ? phase::unbound : phase::open;
    by_handle_.emplace(named.rkey, entry{named, access, std::move(memory), first});
    handle_of_token_.emplace(named.index, named.rkey);
    network_.count(side_, [&](device_counts& counts) {
        ++counts.exposures_made;
        ++counts.valid_rkeys;
        counts.valid_rkey_bytes += named.length;
    });
    return named;
}

void rkey_table::deregister(const detail::remote_mr& exposed, bool connected, bool revokes) {
    const entry& ended = held(exposed.index, "released");
    const std::uint32_t handle = ended.named.rkey;
    const bool bound =
        profile_.capabilities.registration.binds_windows && (ended.now == phase::binding || ended.now == phase::open);
    count_release(ended);
    handle_of_token_.erase(exposed.index);
    if (revokes) { by_handle_.erase(handle); }
    require(!bound || !connected, "released the window {:#x} on an open connection while it was still bound", handle);
}

std::size_t rkey_table::abandon() noexcept {
    for (const auto& [index, handle] : handle_of_token_) { count_release(by_handle_.find(handle)->second); }
    by_handle_.clear();
    return std::exchange(handle_of_token_, {}).size();
}

void rkey_table::accept(const detail::work_request& request) {
    require(profile_.capabilities.registration.binds_windows,
            "posted a bind or an invalidate to a device without windows");
    if (request.operation == detail::opcode::bind) {
        entry& window = held(request.index, "bound");
        require(window.now == phase::unbound, "bound the window {:#x} twice", window.named.rkey);
        window.now = phase::binding;
        return;
    }
    entry& window = held(request.index, "invalidated");
    require(window.now != phase::unbound, "invalidated the window {:#x} before binding it", window.named.rkey);
    require(window.now != phase::invalidated && !window.invalidation_posted, "invalidated the window {:#x} twice",
            window.named.rkey);
    window.invalidation_posted = true;
}

void rkey_table::carry_out(const detail::work_request& request) {
    entry& window = held(request.index, "left the device with work for");
    if (request.operation == detail::opcode::bind) {
        window.now = phase::open;
        return;
    }
    require(window.now == phase::open, "invalidated the window {:#x} twice: the peer got there first",
            window.named.rkey);
    window.now = phase::invalidated;
    network_.count(side_, [](device_counts& counts) { ++counts.local_invalidations; });
}

extents rkey_table::reach(std::uint32_t handle, std::uint64_t offset, std::size_t length,
                          detail::remote_access access) const {
    const char* verb = access == detail::remote_access::read ? "read" : "wrote";
    require_of_peer(is_open(handle), device_errc::stale_key, "{} with the key {:#x}, which is not open", verb, handle);
    const entry& target = by_handle_.at(handle);
    require_of_peer(target.access == access, device_errc::wrong_access,
                    "{} with the key {:#x}, which does not allow that", verb, handle);
    const std::uint64_t skip = offset - target.named.offset;  // This is huge if `offset` lies before the MR.
    require_of_peer(skip <= target.named.length && length <= target.named.length - skip, device_errc::out_of_bounds,
                    "{} {} bytes at {:#x} with the key {:#x}, which covers {} bytes at {:#x}", verb, length, offset,
                    handle, target.named.length, target.named.offset);
    return part_of(target.memory, skip, length);
}

void rkey_table::invalidate_remotely(std::uint32_t handle) {
    require_of_peer(profile_.capabilities.registration.takes_invalidation, device_errc::cannot_invalidate,
                    "invalidated the key {:#x} of a device that takes no invalidation", handle);
    require_of_peer(is_open(handle), device_errc::cannot_invalidate, "invalidated the key {:#x}, which is not open",
                    handle);
    by_handle_.at(handle).now = phase::invalidated;
    network_.count(side_, [](device_counts& counts) { ++counts.remote_invalidations; });
}

rkey_table::entry& rkey_table::held(std::uint32_t index, const char* action) {
    const auto found = handle_of_token_.find(index);
    require(found != handle_of_token_.end(), "{} the token {:#x}, which was released or never given", action, index);
    return by_handle_.at(found->second);
}

bool rkey_table::is_open(std::uint32_t handle) const noexcept {
    const auto found = by_handle_.find(handle);
    return found != by_handle_.end() && found->second.now == phase::open;
}

void rkey_table::count_release(const entry& ended) noexcept {
    network_.count(side_, [&](device_counts& counts) {
        --counts.valid_rkeys;
        counts.valid_rkey_bytes -= ended.named.length;
    });
}

}  // namespace rpcrdma::sim
