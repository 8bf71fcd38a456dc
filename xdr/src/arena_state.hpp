#pragma once

#include "xdr/src/bytes_access.hpp"

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace rpcrdma::detail {

/// The shared state of an arena: the memory, and the memory regions (MRs) that devices have registered for it. The
/// state owns the MRs, so that none outlives the mapping. It is safe to use from any thread.
///
/// To remember an arena without a lock, key it by the state's address and keep `weak_from_this()`: that stops the
/// address from being used again.
class arena_state : public std::enable_shared_from_this<arena_state> {
public:
    /// One protection domain's MR. Its destructor deregisters it, on whichever thread destroys the arena.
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

    /// Sets how the owner frees idle memory, in this arena or in others. Call it before the arena is shared.
    void set_reclaimer(std::function<void()> reclaimer) noexcept { reclaimer_ = std::move(reclaimer); }
    [[nodiscard]] bool is_pooled() const noexcept { return static_cast<bool>(reclaimer_); }
    /// Frees idle memory, for a device that has hit the locked-memory limit. The caller holds no lock.
    void reclaim() const {
        if (reclaimer_) { reclaimer_(); }
    }

    /// Keeps `made` unless `domain` has an attachment already. Returns the one that it now has.
    attachment& attach(const void* domain, std::unique_ptr<attachment> made);
    /// Returns the attachment of `domain`, or null. It is valid until detach() or the end of the arena.
    [[nodiscard]] attachment* find(const void* domain) const noexcept;
    void detach(const void* domain) noexcept;

    /// Its owner has said so, or a device has found it so.
    std::atomic<bool> is_read_only = false;
    /// It holds nothing but one connection's chunks, and may stay open to that peer: see registration::pooled.
    bool may_stay_open = false;
    /// See piped.hpp. It is null for every other arena, and only one thread uses such an arena.
    std::shared_ptr<const int> pipe;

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

/// Returns the arena that `memory` lies in, or null.
inline arena_state* arena_of(const xdr::bytes& memory) noexcept {
    return memory.owner() != nullptr ? bytes_access::arena_of(*memory.owner()) : nullptr;
}

}  // namespace rpcrdma::detail
