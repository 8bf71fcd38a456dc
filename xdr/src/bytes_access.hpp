#pragma once

#include <rpcrdma/xdr/bytes.hpp>

namespace rpcrdma::detail {

/// The library's access to the private members of a slice.
struct bytes_access {
    /// Returns the arena that the memory lies in, or null.
    static arena_state* arena_of(const xdr::storage& owner) noexcept { return owner.arena_.get(); }

    /// Returns `whole.first(size)` for a slice that is unique(), and saves an atomic instruction.
    static xdr::bytes first_of_unique(const xdr::bytes& whole, std::size_t size) noexcept {
        assert(whole.unique() && size <= whole.size());
        whole.owner_->references_.store(2, std::memory_order_relaxed);
        return adopt(whole.owner_, {whole.data_, size});
    }

    /// Takes over a reference that is already counted.
    static xdr::bytes adopt(xdr::storage* owner, std::span<std::byte> memory) noexcept {
        xdr::bytes made{nullptr, memory.data(), memory.size()};
        made.owner_ = owner;
        return made;
    }
    /// Detaches `held` from its owner but leaves the reference counted, for adopt().
    static void disown(xdr::bytes& held) noexcept { held.owner_ = nullptr; }
};

}  // namespace rpcrdma::detail
