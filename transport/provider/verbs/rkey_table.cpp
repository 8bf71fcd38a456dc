#include "transport/provider/verbs/rkey_table.hpp"

#include <rpcrdma/error.hpp>

#include <unistd.h>

namespace rpcrdma::detail::verbs {
namespace {

constexpr unsigned window_base_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;

constexpr unsigned lasting_access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
/// With these, even one call at a time sees an rkey again only after a thousand others.
constexpr std::size_t spare_windows = 3;

unsigned remote_right(remote_access access) noexcept {
    return access == remote_access::read ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

/// Returns the run as one span, which is possible because its pieces touch.
std::span<std::byte> memory_of(cursor run) noexcept { return {run.front().data(), run.remaining()}; }

std::uint64_t address_of(std::span<std::byte> memory) noexcept {
    return reinterpret_cast<std::uintptr_t>(memory.data());
}

}  // namespace

unsigned rkey_table::arena_access() const noexcept {
    return kind_.caps.registration.binds_windows ? window_base_access : unsigned{IBV_ACCESS_LOCAL_WRITE};
}

result<remote_mr> rkey_table::register_remote(cursor run, remote_access access, std::uint32_t xid) {
    while (free_indices_.size() <= (kind_.caps.registration.binds_windows ? spare_windows : 0)) {
        free_indices_.reserve(entries_.size() + 1);
        entries_.emplace_back();
        free_indices_.push(static_cast<std::uint32_t>(entries_.size() - 1));
    }
    entry& made = entries_[free_indices_.front()];
    const auto offset = prepare(run, access, xid, made);
    if (!offset) { return offset.error(); }
    return remote_mr{.rkey = made.rkey, .length = run.remaining(), .offset = *offset, .index = free_indices_.pop()};
}

// NOLINTNEXTLINE(bugprone-exception-escape): register_remote() has made room for the index.
std::error_code rkey_table::deregister(std::uint32_t index) noexcept {
    entry& ended = entries_[index];
    if (ended.own_mr) {
        // The entry stays out of use, and its MR is tried again when the table ends.
        if (::ibv_dereg_mr(ended.own_mr.get()) != 0) { return errc::registration_failed; }
        [[maybe_unused]] const ibv_mr* gone = ended.own_mr.release();
    }
    ended.copy = {};
    free_indices_.push(index);
    return {};
}

void rkey_table::describe(const work_request& work, ibv_send_wr& request) const noexcept {
    const entry& named = entries_[work.index];
    if (work.operation == opcode::invalidate) {
        request.opcode = IBV_WR_LOCAL_INV;
        request.invalidate_rkey = named.rkey;
    } else {
        request.opcode = IBV_WR_BIND_MW;
        request.bind_mw = {.mw = named.window.get(), .rkey = named.rkey, .bind_info = named.binding};
    }
}

void rkey_table::on_bind_posted(std::uint32_t index) noexcept {
    // Drivers read the old rkey from here while they post, and most leave it to us to store the new one.
    entries_[index].window->rkey = entries_[index].rkey;
}

void rkey_table::free_windows() noexcept {
    for (entry& each : entries_) { each.window.reset(); }
}

/// Gives the entry its rkey, and returns the address by which the peer names the run.
result<std::uint64_t> rkey_table::prepare(cursor run, remote_access access, std::uint32_t xid, entry& made) {
    if (kind_.caps.registration.binds_windows) { return prepare_mw(run, access, made); }
    arena_state* const arena = arena_of(run.piece());
    if (!kind_.caps.registration.keeps_rights || arena == nullptr || !arena->may_stay_open) {
        return register_mr(memory_of(run), access, xid, made);
    }
    const auto mr = mrs_.register_local(*arena, lasting_access);
    if (!mr) { return mr.error(); }
    made.rkey = (*mr)->rkey;
    return address_of(memory_of(run));
}

result<std::uint64_t> rkey_table::register_mr(std::span<std::byte> memory, remote_access access, std::uint32_t xid,
                                              entry& made) const {
    // The peer's address must lie as far into its page as ours does.
    const auto page_bytes = static_cast<std::uint64_t>(::getpagesize());
    const std::uint64_t offset =
        kind_.is_siw ? address_of(memory) : std::uint64_t{xid} << 32U | address_of(memory) % page_bytes;
    const unsigned rights = remote_right(access) | (access == remote_access::write ? IBV_ACCESS_LOCAL_WRITE : 0);
    made.own_mr = mrs_.pd().register_once(memory, offset, rights);
    if (!made.own_mr) { return last_registration_error(); }
    made.rkey = made.own_mr->rkey;
    return offset;
}

result<std::uint64_t> rkey_table::prepare_mw(cursor run, remote_access access, entry& made) {
    if (!made.window) { made.window.reset(::ibv_alloc_mw(&mrs_.pd().handle(), IBV_MW_TYPE_2)); }
    if (!made.window) { return errc::registration_failed; }

    std::span<std::byte> memory = memory_of(run);
    ibv_mr* base = nullptr;
    if (arena_state* arena = arena_of(run.piece()); arena != nullptr && arena->contains(memory.data(), memory.size())) {
        const auto mr = mrs_.register_local(*arena, window_base_access);
        if (mr && !arena->is_read_only) { base = *mr; }
    }
    if (base == nullptr) {
        made.own_mr = mrs_.pd().register_once(memory, address_of(memory), window_base_access);
        // Even an MW for reading needs pages that can be written.
        if (!made.own_mr && errno == EFAULT && access == remote_access::read) {
            made.copy = xdr::bytes::copy_of(memory);
            memory = made.copy.span();
            made.own_mr = mrs_.pd().register_once(memory, address_of(memory), window_base_access);
        }
        if (!made.own_mr) { return last_registration_error(); }
        base = made.own_mr.get();
    }
    const unsigned basing = kind_.has_zero_based_windows ? IBV_ACCESS_ZERO_BASED : 0;
    made.binding = {.mr = base,
                    .addr = address_of(memory),
                    .length = memory.size(),
                    .mw_access_flags = remote_right(access) | basing};
    made.rkey = ::ibv_inc_rkey(made.window->rkey);
    return kind_.has_zero_based_windows ? 0 : address_of(memory);
}

}  // namespace rpcrdma::detail::verbs
