#pragma once

#include "xdr/src/arena_state.hpp"

#include <atomic>
#include <mutex>
#include <set>

namespace rpcrdma::detail::verbs {

/// The bytes that one client or server may keep registered, in all its PDs. It is safe to use from any thread.
class pin_budget {
public:
    explicit pin_budget(std::size_t bytes) noexcept : whole_{bytes}, left_{bytes} {}

    [[nodiscard]] bool take(std::size_t bytes) noexcept;
    void give_back(std::size_t bytes) noexcept { left_ += bytes; }
    [[nodiscard]] std::size_t taken() const noexcept { return whole_ - left_; }
    /// Whether the limit that `shortage` names would have room for that much if nothing else were registered.
    [[nodiscard]] bool could_fit(std::size_t bytes, std::error_code shortage) const noexcept;

    /// Notes a pool's arena that has been registered.
    void add_pooled(arena_state& arena);
    /// Makes those pools unmap their idle memory, which is locked for as long as it is registered.
    void reclaim();

private:
    std::size_t whole_;
    std::atomic<std::size_t> left_;
    std::mutex mutex_;
    std::set<std::weak_ptr<arena_state>, std::owner_less<>> pooled_;
    std::size_t prune_at_ = 0;
};

}  // namespace rpcrdma::detail::verbs
