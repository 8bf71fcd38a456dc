#pragma once

#include "transport/provider/verbs/domain.hpp"
#include "transport/support/fifo.hpp"

namespace rpcrdma::detail::verbs {

/// The memory that one connection has registered for its peer. Each segment has an MR of its own, or a type 2 memory
/// window (MW) on top of an MR that has no remote rights itself, or with registration::pooled the MR of its whole
/// arena.
class rkey_table {
public:
    rkey_table(mr_cache& mrs, const device_class& kind) noexcept : mrs_{mrs}, kind_{kind} {}

    /// Returns the access flags with which arenas are registered for messages.
    [[nodiscard]] unsigned arena_access() const noexcept;

    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid);
    [[nodiscard]] std::error_code deregister(std::uint32_t index) noexcept;

    /// Fills in a `bind` or an `invalidate`.
    void describe(const work_request& work, ibv_send_wr& request) const noexcept;
    void on_bind_posted(std::uint32_t index) noexcept;
    /// Unbinds every MW without posting to the QP. rxe destroys no QP that has a bound MW.
    void free_windows() noexcept;

private:
    struct entry {
        xdr::bytes copy;  ///< Stands in for memory that cannot carry an MW.
        mr_handle own_mr;
        window_handle window;
        ibv_mw_bind_info binding{};
        std::uint32_t rkey = 0;
    };

    [[nodiscard]] result<std::uint64_t> register_mr(std::span<std::byte> memory, remote_access access,
                                                    std::uint32_t xid, entry& made) const;
    [[nodiscard]] result<std::uint64_t> prepare(cursor run, remote_access access, std::uint32_t xid, entry& made);
    [[nodiscard]] result<std::uint64_t> prepare_mw(cursor run, remote_access access, entry& made);

    mr_cache& mrs_;
    const device_class& kind_;
    std::vector<entry> entries_;
    /// Indices are reused first in, first out, because an MW's rkey comes round again after 256 binds.
    fifo<std::uint32_t> free_indices_;
};

}  // namespace rpcrdma::detail::verbs
