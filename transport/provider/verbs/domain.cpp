#include "transport/provider/verbs/domain.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail::verbs {
namespace {

constexpr std::chrono::seconds refusal_lifetime{1};
constexpr std::size_t max_refusals = 64;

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

result<std::shared_ptr<domain>> domain::create(ibv_context& device, std::shared_ptr<pin_budget> budget,
                                               bool relaxed_ordering) {
    pd_handle handle{::ibv_alloc_pd(&device)};
    if (!handle) { return last_error(); }
    return std::make_shared<domain>(std::move(handle), std::move(budget), relaxed_ordering);
}

domain::~domain() {
    for (const auto& each : arenas_) {
        if (const auto arena = each.lock()) { arena->detach(this); }
    }
}

result<ibv_mr*> domain::register_local(arena_state& arena, unsigned access) {
    if (auto* known = arena.find(this)) { return static_cast<arena_mr*>(known)->mr(); }
    if (const std::error_code cause = recent_refusal(arena)) { return cause; }

    auto mr = try_register(arena, access);
    const bool could_fit = !mr && budget_->could_fit(arena.memory().size(), mr.error());
    if (could_fit) {
        reclaim();
        mr = try_register(arena, access);
    }
    // A pool's arena is tried again as soon as other calls may have given memory back.
    if (!mr && !(could_fit && arena.is_pooled())) {
        const std::lock_guard lock{mutex_};
        if (refusals_.size() == max_refusals) { refusals_.erase(refusals_.begin()); }
        refusals_.push_back({&arena, arena.weak_from_this(), time_point::clock::now() + refusal_lifetime, mr.error()});
    }
    return mr;
}

mr_handle domain::register_once(std::span<std::byte> memory, std::uint64_t iova, unsigned access) const {
    const auto attempt = [&] {
        return mr_handle{::ibv_reg_mr_iova2(handle_.get(), memory.data(), memory.size(), iova, access | ordering_)};
    };
    mr_handle mr = attempt();
    if (mr || errno != ENOMEM) { return mr; }
    reclaim();
    return attempt();
}

/// Registering may take long, so it holds no lock. If two threads race, the arena keeps the first MR.
result<ibv_mr*> domain::try_register(arena_state& arena, unsigned access) {
    auto made = std::make_unique<arena_mr>(handle_, budget_);
    if (const auto error = made->register_memory(arena, access | ordering_)) { return error; }
    if (arena.is_pooled()) { budget_->add_pooled(arena); }
    std::unique_lock lock{mutex_};
    if (arenas_.size() == arenas_.capacity()) {
        std::erase_if(arenas_, [](const auto& each) { return each.expired(); });
    }
    arenas_.push_back(arena.weak_from_this());
    lock.unlock();
    return static_cast<arena_mr&>(arena.attach(this, std::move(made))).mr();
}

std::error_code domain::recent_refusal(const arena_state& arena) {
    const std::lock_guard lock{mutex_};
    std::erase_if(refusals_, [now = time_point::clock::now()](const refusal& each) { return each.until <= now; });
    const auto found = std::ranges::find(refusals_, &arena, &refusal::key);
    return found != refusals_.end() ? found->cause : std::error_code{};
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
