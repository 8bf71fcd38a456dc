#include "transport/verbs/exposure_table.hpp"

#include <rpcrdma/error.hpp>

#include <unistd.h>

namespace rpcrdma::detail::verbs {
namespace {

constexpr unsigned window_base_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

unsigned remote_right(remote_access access) noexcept {
    return access == remote_access::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

/// The pieces of a run touch.
std::span<std::byte> memory_of(cursor run) noexcept { return {run.front().data(), run.remaining()}; }

std::uint64_t address_of(std::span<std::byte> memory) noexcept {
    return reinterpret_cast<std::uintptr_t>(memory.data());
}

}  // namespace

unsigned exposure_table::arena_access() const noexcept {
    return kind_.able.binds_windows ? window_base_access : unsigned{IBV_ACCESS_LOCAL_WRITE};
}

result<exposure> exposure_table::expose(cursor run, remote_access access, std::uint32_t xid) {
    if (free_tokens_.empty()) {
        free_tokens_.reserve(entries_.size() + 1);
        entries_.emplace_back();
        free_tokens_.push(static_cast<std::uint32_t>(entries_.size() - 1));
    }
    entry& made = entries_[free_tokens_.front()];
    const auto offset =
        kind_.able.binds_windows ? open_window(run, access, made) : open_region(memory_of(run), access, xid, made);
    if (!offset) { return offset.error(); }
    return exposure{.handle = made.key, .length = run.remaining(), .offset = *offset, .token = free_tokens_.pop()};
}

// NOLINTNEXTLINE(bugprone-exception-escape): expose() has made room for the token.
std::error_code exposure_table::release(std::uint32_t token) noexcept {
    entry& ended = entries_[token];
    if (ended.own_region) {
        // The entry stays out of use, and its region is tried again when the table ends.
        if (::ibv_dereg_mr(ended.own_region.get()) != 0) { return errc::registration_failed; }
        [[maybe_unused]] const ibv_mr* gone = ended.own_region.release();
    }
    ended.copy = {};
    free_tokens_.push(token);
    return {};
}

void exposure_table::describe(const work_request& work, ibv_send_wr& request) const noexcept {
    const entry& named = entries_[work.key];
    if (work.operation == opcode::invalidate) {
        request.opcode = IBV_WR_LOCAL_INV;
        request.invalidate_rkey = named.key;
    } else {
        request.opcode = IBV_WR_BIND_MW;
        request.bind_mw = {.mw = named.window.get(), .rkey = named.key, .bind_info = named.binding};
    }
}

void exposure_table::on_bind_posted(std::uint32_t token) noexcept {
    // Drivers read the old key from here while they post, and most leave it to us to store the new one.
    entries_[token].window->rkey = entries_[token].key;
}

void exposure_table::free_windows() noexcept {
    for (entry& each : entries_) { each.window.reset(); }
}

result<std::uint64_t> exposure_table::open_region(std::span<std::byte> memory, remote_access access, std::uint32_t xid,
                                                  entry& made) const noexcept {
    // The peer's address must lie as far into its page as ours does.
    const auto page_bytes = static_cast<std::uint64_t>(::getpagesize());
    const std::uint64_t offset =
        kind_.is_siw ? address_of(memory) : std::uint64_t{xid} << 32U | address_of(memory) % page_bytes;
    const unsigned rights = remote_right(access) | (access == remote_access::write ? IBV_ACCESS_LOCAL_WRITE : 0);
    made.own_region.reset(ibv_reg_mr_iova(&pins_.handle(), memory.data(), memory.size(), offset, rights));
    if (!made.own_region) { return last_registration_error(); }
    made.key = made.own_region->rkey;
    return offset;
}

result<std::uint64_t> exposure_table::open_window(cursor run, remote_access access, entry& made) {
    if (!made.window) { made.window.reset(::ibv_alloc_mw(&pins_.handle(), IBV_MW_TYPE_2)); }
    if (!made.window) { return errc::registration_failed; }

    std::span<std::byte> memory = memory_of(run);
    ibv_mr* base = nullptr;
    if (region* arena = region_of(run.piece()); arena != nullptr && arena->contains(memory.data(), memory.size())) {
        if (const auto pinned = pins_.pin(*arena, window_base_access)) { base = *pinned; }
    }
    if (base == nullptr) {
        made.own_region.reset(ibv_reg_mr(&pins_.handle(), memory.data(), memory.size(), window_base_access));
        // Even a window for reading needs pages that can be written.
        if (!made.own_region && errno == EFAULT && access == remote_access::read) {
            made.copy = xdr::bytes::copy_of(memory);
            memory = made.copy.span();
            made.own_region.reset(ibv_reg_mr(&pins_.handle(), memory.data(), memory.size(), window_base_access));
        }
        if (!made.own_region) { return last_registration_error(); }
        base = made.own_region.get();
    }
    made.binding = {
        .mr = base, .addr = address_of(memory), .length = memory.size(), .mw_access_flags = remote_right(access)};
    made.key = ::ibv_inc_rkey(made.window->rkey);
    return address_of(memory);
}

}  // namespace rpcrdma::detail::verbs
