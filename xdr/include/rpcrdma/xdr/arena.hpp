#pragma once

#include <rpcrdma/xdr/bytes.hpp>

#include <functional>
#include <memory>
#include <span>

namespace rpcrdma::xdr {

/// Long-lived memory of the application's, such as a page cache. A device registers all of it as
/// one memory region (MR) when it first meets a slice, and later slices cost neither a copy nor a registration.
/// Copies refer to the same arena. It is safe to use from any thread. Exceptions from its callbacks are ignored.
class RPCRDMA_API arena {
public:
    /// `memory` must stay mapped until `on_release` runs, which it does, on any thread, once every copy of this
    /// handle and every slice has gone and the devices have deregistered it.
    explicit arena(std::span<std::byte> memory, std::function<void()> on_release = {});
    /// Makes an arena that is only sent from, such as a read-only mapping. Do not write through its slices. The other
    /// constructor takes such memory too, at the cost of one registration that fails.
    [[nodiscard]] static arena read_only(std::span<const std::byte> memory, std::function<void()> on_release = {});

    [[nodiscard]] std::span<std::byte> memory() const noexcept;

    /// Lends a part of the arena. `on_return` runs, on any thread, when nothing refers to that part any more.
    /// Throws std::out_of_range unless the part lies inside.
    [[nodiscard]] bytes slice(std::size_t offset, std::size_t size, std::function<void()> on_return = {}) const;

private:
    friend class storage;

    std::shared_ptr<detail::arena_state> state_;
};

}  // namespace rpcrdma::xdr
