#pragma once

#include "transport/src/fifo.hpp"
#include "transport/verbs/domain.hpp"

namespace rpcrdma::detail::verbs {

/// The memory that one connection has opened to its peer: a region for each segment, or a type 2 window on top of
/// a region that has no remote rights itself.
class exposure_table {
public:
    exposure_table(pin_cache& pins, const device_class& kind) noexcept : pins_{pins}, kind_{kind} {}

    /// With which rights arenas are registered for messages.
    [[nodiscard]] unsigned arena_access() const noexcept;

    [[nodiscard]] result<exposure> expose(cursor run, remote_access access, std::uint32_t xid);
    [[nodiscard]] std::error_code release(std::uint32_t token) noexcept;

    /// Fills in a `bind` or an `invalidate`.
    void describe(const work_request& work, ibv_send_wr& request) const noexcept;
    void on_bind_posted(std::uint32_t token) noexcept;
    /// Unbinds every window without the queue pair's help. rxe destroys no queue pair that has a bound one.
    void free_windows() noexcept;

private:
    struct entry {
        xdr::bytes copy;  ///< Stands in for memory that cannot carry a window.
        region_handle own_region;
        window_handle window;
        ibv_mw_bind_info binding{};
        std::uint32_t key = 0;
    };

    [[nodiscard]] result<std::uint64_t> open_region(std::span<std::byte> memory, remote_access access,
                                                    std::uint32_t xid, entry& made) const noexcept;
    [[nodiscard]] result<std::uint64_t> open_window(cursor run, remote_access access, entry& made);

    pin_cache& pins_;
    const device_class& kind_;
    std::vector<entry> entries_;
    /// First in, first out, because a window's key comes round again after 256 binds.
    fifo<std::uint32_t> free_tokens_;
};

}  // namespace rpcrdma::detail::verbs
