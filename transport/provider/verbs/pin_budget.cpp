#include "transport/provider/verbs/pin_budget.hpp"

#include <rpcrdma/error.hpp>

#include <sys/resource.h>

namespace rpcrdma::detail::verbs {

bool pin_budget::take(std::size_t bytes) noexcept {
    std::size_t left = left_;
    while (left >= bytes && !left_.compare_exchange_weak(left, left - bytes)) {}
    return left >= bytes;
}

bool pin_budget::could_fit(std::size_t bytes, std::error_code shortage) const noexcept {
    if (shortage == errc::pin_budget_exhausted) { return bytes <= whole_; }
    if (shortage != errc::memlock_exhausted) { return false; }
    // ENOMEM has other causes than that limit, so a pool's usual slab is always worth another try.
    constexpr std::size_t small_bytes = 128 * 1024;
    rlimit locked{};
    return bytes <= small_bytes || ::getrlimit(RLIMIT_MEMLOCK, &locked) != 0 || bytes <= locked.rlim_cur;
}

void pin_budget::add_pooled(arena_state& arena) {
    const std::lock_guard lock{mutex_};
    if (pooled_.size() >= prune_at_) {
        std::erase_if(pooled_, [](const auto& each) { return each.expired(); });
        prune_at_ = 2 * pooled_.size() + 1;
    }
    pooled_.insert(arena.weak_from_this());
}

void pin_budget::reclaim() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<arena_state>> arenas(pooled_.begin(), pooled_.end());
    lock.unlock();
    for (const auto& each : arenas) {
        if (const auto arena = each.lock()) { arena->reclaim(); }
    }
}

}  // namespace rpcrdma::detail::verbs
