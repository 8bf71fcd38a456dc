#include "transport/provider/verbs/domain.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::verbs {
namespace {

class pinned final : public arena_state::attachment {
public:
    pinned(std::shared_ptr<ibv_pd> domain, std::shared_ptr<pin_budget> budget) noexcept
        : domain_{std::move(domain)}, budget_{std::move(budget)} {}
    pinned(const pinned&) = delete;
    pinned& operator=(const pinned&) = delete;
    ~pinned() override { budget_->give_back(charged_bytes_); }

    [[nodiscard]] std::error_code cover(std::span<std::byte> memory, unsigned access) noexcept {
        if (!budget_->take(memory.size())) { return errc::pin_budget_exhausted; }
        charged_bytes_ = memory.size();
        registered_.reset(ibv_reg_mr(domain_.get(), memory.data(), memory.size(), access));
        return registered_ ? std::error_code{} : last_registration_error();
    }
    [[nodiscard]] ibv_mr* registered() const noexcept { return registered_.get(); }

private:
    std::shared_ptr<ibv_pd> domain_;
    std::shared_ptr<pin_budget> budget_;
    std::size_t charged_bytes_ = 0;
    mr_handle registered_;
};

}  // namespace

bool pin_budget::take(std::size_t bytes) noexcept {
    std::size_t left = left_;
    while (left >= bytes && !left_.compare_exchange_weak(left, left - bytes)) {}
    return left >= bytes;
}

result<std::shared_ptr<domain>> domain::create(ibv_context& device, std::shared_ptr<pin_budget> budget) {
    ibv_pd* handle = ::ibv_alloc_pd(&device);
    if (handle == nullptr) { return last_error(); }
    return std::make_shared<domain>(std::shared_ptr<ibv_pd>{handle, destroy_by<ibv_dealloc_pd>{}}, std::move(budget));
}

domain::~domain() {
    for (const auto& each : arenas_) {
        if (const auto arena = each.lock()) { arena->detach(this); }
    }
}

result<ibv_mr*> domain::register_local(arena_state& arena, unsigned access) {
    const auto pinned = try_pin(arena, access);
    if (pinned.error() != errc::memlock_exhausted && pinned.error() != errc::pin_budget_exhausted) { return pinned; }
    reclaim();
    return try_pin(arena, access);
}

void domain::reclaim() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<arena_state>> met = arenas_;
    lock.unlock();
    for (const auto& each : met) {
        if (const auto arena = each.lock()) { arena->reclaim(); }
    }
}

result<ibv_mr*> domain::try_pin(arena_state& arena, unsigned access) {
    const std::lock_guard lock{mutex_};
    if (auto* known = arena.find(this)) { return static_cast<pinned*>(known)->registered(); }

    auto made = std::make_unique<pinned>(handle_, budget_);
    if (const auto error = made->cover(arena.memory(), access)) { return error; }
    if (arenas_.size() == arenas_.capacity()) {
        std::erase_if(arenas_, [](const auto& each) { return each.expired(); });
    }
    arenas_.push_back(arena.weak_from_this());
    return static_cast<pinned&>(arena.attach(this, std::move(made))).registered();
}

result<ibv_mr*> mr_cache::register_local(arena_state& arena, unsigned access) {
    if (const auto found = known_.find(&arena); found != known_.end()) [[likely]] { return found->second.registered; }

    const auto registered = domain_->register_local(arena, access);
    if (!registered) { return registered; }
    if (known_.size() >= prune_at_) {
        std::erase_if(known_, [](const auto& each) { return each.second.arena.expired(); });
        prune_at_ = 2 * known_.size() + 1;
    }
    known_.emplace(&arena, entry{arena.weak_from_this(), *registered});
    return registered;
}

}  // namespace rpcrdma::detail::verbs
