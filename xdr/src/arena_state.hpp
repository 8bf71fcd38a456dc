#pragma once

#include "xdr/src/bytes_access.hpp"

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace rpcrdma::detail {

/// What stands behind an arena: the memory, and the registrations that devices have made of it. The region owns
/// them, so that none outlives the mapping. Safe to use from any thread.
///
/// To remember a region without a lock, key it by address and keep `weak_from_this()`: that stops the address
/// from being used again.
class arena_state : public std::enable_shared_from_this<arena_state> {
public:
    /// One protection domain's registration. Its destructor undoes it, on whichever thread ends the region.
    class attachment {
    public:
        virtual ~attachment() = default;
    };

    arena_state(std::span<std::byte> memory, std::function<void()> on_release) noexcept
        : memory_{memory}, on_release_{std::move(on_release)} {}
    arena_state(const arena_state&) = delete;
    arena_state& operator=(const arena_state&) = delete;
    ~arena_state();

    [[nodiscard]] std::span<std::byte> memory() const noexcept { return memory_; }
    [[nodiscard]] bool contains(const std::byte* data, std::size_t size) const noexcept;

    /// Before anyone else sees the region: how its owner gives up memory that nobody uses, this region's or others'.
    void set_reclaimer(std::function<void()> reclaimer) noexcept { reclaimer_ = std::move(reclaimer); }
    /// For a device that has run out of memory that it may lock. The caller holds no lock.
    void reclaim() const {
        if (reclaimer_) { reclaimer_(); }
    }

    /// Keeps `made` unless `domain` has an attachment already. Returns the one that it now has.
    attachment& attach(const void* domain, std::unique_ptr<attachment> made);
    /// Valid until detach() or the end of the region. Null if there is none.
    [[nodiscard]] attachment* find(const void* domain) const noexcept;
    void detach(const void* domain) noexcept;

private:
    struct entry {
        const void* domain;
        std::unique_ptr<attachment> held;
    };

    std::span<std::byte> memory_;
    std::function<void()> on_release_;
    std::function<void()> reclaimer_;
    mutable std::mutex mutex_;
    std::vector<entry> entries_;
};

/// The region that `memory` lies in, or null.
inline arena_state* arena_of(const xdr::bytes& memory) noexcept {
    return memory.owner() != nullptr ? bytes_access::arena_of(*memory.owner()) : nullptr;
}

}  // namespace rpcrdma::detail
