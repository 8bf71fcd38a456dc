#pragma once

#include <rpcrdma/xdr/bytes.hpp>

#include <memory>
#include <optional>

namespace rpcrdma::xdr {

struct pool_options {
    /// The most memory that the pool maps, lent and idle together.
    std::size_t max_bytes = std::size_t{1} << 30;
    /// Idle memory beyond this goes back to the system.
    std::size_t max_idle_bytes = std::size_t{64} << 20;
    /// Gives up page alignment, so that the first bytes of many small blocks do not compete for the same cache lines.
    bool staggered = false;
    /// Small blocks are mapped, and so registered, this much at a time at first. It grows to 128 KiB with the pool.
    std::size_t first_slab_bytes = std::size_t{128} << 10;
    /// Cuts blocks of 128 KiB or more from slabs of a few transparent huge pages, where `max_bytes` has room for those.
    bool huge_pages = false;
};

/// Lends blocks from arenas of its own, so that devices use them with no copy and no further registration.
/// Blocks of 4 KiB or more are page-aligned, unless staggered. It is safe to use from any thread. Copies refer to the
/// same pool, and blocks may outlive it.
class RPCRDMA_API pool {
public:
    explicit pool(const pool_options& options = {});

    /// Returns exactly `size` bytes, holding whatever their last user left, or nothing at the pool's limit or the
    /// system's.
    [[nodiscard]] std::optional<bytes> try_take(std::size_t size) const noexcept;
    /// Works as try_take() does, but throws std::bad_alloc at a limit.
    [[nodiscard]] bytes take(std::size_t size) const;

    /// Gives the system back the memory that has been idle ever since the last trim(). Returns whether any is still
    /// idle.
    bool trim() const noexcept;  // NOLINT(modernize-use-nodiscard): a caller with a steady timer has no use for it.

    /// The memory that the pool has mapped, and the part of that which is out on loan.
    [[nodiscard]] std::size_t mapped_bytes() const noexcept;
    [[nodiscard]] std::size_t lent_bytes() const noexcept;

private:
    class [[gnu::visibility("hidden")]] state;

    std::shared_ptr<state> state_;
};

}  // namespace rpcrdma::xdr
