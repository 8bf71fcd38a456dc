#pragma once

#include "transport/provider/verbs/domain.hpp"
#include "transport/support/fifo.hpp"

namespace rpcrdma::detail::verbs {

/// The memory that one connection has opened to its peer: a region for each segment, or a type 2 window on top of
/// a region that has no remote rights itself.
class rkey_table {
public:
    rkey_table(mr_cache& pins, const device_class& kind) noexcept : pins_{pins}, kind_{kind} {}

    /// With which rights arenas are registered for messages.
    [[nodiscard]] unsigned arena_access() const noexcept;

    [[nodiscard]] result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid);
    [[nodiscard]] std::error_code deregister(std::uint32_t index) noexcept;

    /// Fills in a `bind` or an `invalidate`.
    void describe(const work_request& work, ibv_send_wr& request) const noexcept;
    void on_bind_posted(std::uint32_t index) noexcept;
    /// Unbinds every window without the queue pair's help. rxe destroys no queue pair that has a bound one.
    void free_windows() noexcept;

private:
    struct entry {
        xdr::bytes copy;  ///< Stands in for memory that cannot carry a window.
        mr_handle own_mr;
        window_handle window;
        ibv_mw_bind_info binding{};
        std::uint32_t key = 0;
    };

    [[nodiscard]] result<std::uint64_t> register_mr(std::span<std::byte> memory, remote_access access,
                                                    std::uint32_t xid, entry& made) const noexcept;
    [[nodiscard]] result<std::uint64_t> prepare_mw(cursor run, remote_access access, entry& made);

    mr_cache& pins_;
    const device_class& kind_;
    std::vector<entry> entries_;
    /// First in, first out, because a window's key comes round again after 256 binds.
    fifo<std::uint32_t> free_indices_;
};

}  // namespace rpcrdma::detail::verbs
