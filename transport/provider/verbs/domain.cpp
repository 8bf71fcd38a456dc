#include "transport/provider/verbs/domain.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::verbs {
namespace {

/// The MR of one arena in one PD. The arena owns it, and its bytes count against the budget.
class arena_mr final : public arena_state::attachment {
public:
    arena_mr(std::shared_ptr<ibv_pd> pd, std::shared_ptr<pin_budget> budget) noexcept
        : pd_{std::move(pd)}, budget_{std::move(budget)} {}
    arena_mr(const arena_mr&) = delete;
    arena_mr& operator=(const arena_mr&) = delete;
    ~arena_mr() override { budget_->give_back(charged_bytes_); }

    [[nodiscard]] std::error_code register_memory(arena_state& arena, unsigned access) noexcept {
        const std::span<std::byte> memory = arena.memory();
        if (!budget_->take(memory.size())) { return errc::pin_budget_exhausted; }
        charged_bytes_ = memory.size();
        if (!arena.is_read_only) {
            mr_.reset(ibv_reg_mr(pd_.get(), memory.data(), memory.size(), access));
            if (!mr_ && errno == EFAULT) { arena.is_read_only = true; }
        }
        if (!mr_ && arena.is_read_only) { mr_.reset(ibv_reg_mr(pd_.get(), memory.data(), memory.size(), 0)); }
        return mr_ ? std::error_code{} : last_registration_error();
    }
    [[nodiscard]] ibv_mr* mr() const noexcept { return mr_.get(); }

private:
    std::shared_ptr<ibv_pd> pd_;
    std::shared_ptr<pin_budget> budget_;
    std::size_t charged_bytes_ = 0;
    mr_handle mr_;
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
    const auto mr = try_register(arena, access);
    if (mr.error() != errc::memlock_exhausted && mr.error() != errc::pin_budget_exhausted) { return mr; }
    reclaim();
    return try_register(arena, access);
}

void domain::reclaim() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<arena_state>> arenas = arenas_;
    lock.unlock();
    for (const auto& each : arenas) {
        if (const auto arena = each.lock()) { arena->reclaim(); }
    }
}

result<ibv_mr*> domain::try_register(arena_state& arena, unsigned access) {
    const std::lock_guard lock{mutex_};
    if (auto* known = arena.find(this)) { return static_cast<arena_mr*>(known)->mr(); }

    auto made = std::make_unique<arena_mr>(handle_, budget_);
    if (const auto error = made->register_memory(arena, access)) { return error; }
    if (arenas_.size() == arenas_.capacity()) {
        std::erase_if(arenas_, [](const auto& each) { return each.expired(); });
    }
    arenas_.push_back(arena.weak_from_this());
    return static_cast<arena_mr&>(arena.attach(this, std::move(made))).mr();
}

result<ibv_mr*> mr_cache::register_local(arena_state& arena, unsigned access) {
    if (const auto found = known_.find(&arena); found != known_.end()) [[likely]] { return found->second.mr; }

    const auto mr = domain_->register_local(arena, access);
    if (!mr) { return mr; }
    if (known_.size() >= prune_at_) {
        std::erase_if(known_, [](const auto& each) { return each.second.arena.expired(); });
        prune_at_ = 2 * known_.size() + 1;
    }
    known_.emplace(&arena, entry{arena.weak_from_this(), *mr});
    return mr;
}

}  // namespace rpcrdma::detail::verbs
