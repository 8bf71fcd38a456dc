#pragma once

#include "transport/provider/verbs/handles.hpp"
#include "transport/provider/verbs/pin_budget.hpp"

#include <mutex>
#include <unordered_map>

namespace rpcrdma::detail::verbs {

/// A protection domain (PD) and the arenas registered in it. An arena's MR ends with the arena or with the PD,
/// whichever goes first. It is safe to use from any thread.
class domain {
public:
    static result<std::shared_ptr<domain>> create(ibv_context& device, std::shared_ptr<pin_budget> budget,
                                                  bool relaxed_ordering = false);

    domain(std::shared_ptr<ibv_pd> handle, std::shared_ptr<pin_budget> budget, bool relaxed_ordering) noexcept
        : handle_{std::move(handle)},
          budget_{std::move(budget)},
          ordering_{relaxed_ordering ? unsigned{IBV_ACCESS_RELAXED_ORDERING} : 0} {}
    domain(const domain&) = delete;
    domain& operator=(const domain&) = delete;
    ~domain();

    [[nodiscard]] ibv_pd& handle() const noexcept { return *handle_; }
    /// Registers all of `arena` on first use. An arena serves one purpose, so `access` is the same each time.
    /// The MR of one that is read-only afterwards has no rights, and can only be sent from. An arena of the user's that
    /// is refused is not tried again for a second.
    [[nodiscard]] result<ibv_mr*> register_local(arena_state& arena, unsigned access);
    /// Registers memory under the address `iova`, outside the budget. After a failure errno says why.
    [[nodiscard]] mr_handle register_once(std::span<std::byte> memory, std::uint64_t iova, unsigned access) const;
    /// See pin_budget::reclaim().
    void reclaim() const { budget_->reclaim(); }

private:
    struct refusal {
        const arena_state* key;
        std::weak_ptr<arena_state> arena;  ///< Keeps the arena's address from being used again.
        time_point until;
        std::error_code cause;
    };

    [[nodiscard]] result<ibv_mr*> try_register(arena_state& arena, unsigned access);
    [[nodiscard]] std::error_code recent_refusal(const arena_state& arena);

    std::shared_ptr<ibv_pd> handle_;
    std::shared_ptr<pin_budget> budget_;
    unsigned ordering_;
    std::mutex mutex_;
    std::vector<std::weak_ptr<arena_state>> arenas_;
    std::vector<refusal> refusals_;
};

/// One connection's cache of the MRs in its PD. A hit takes no lock.
class mr_cache {
public:
    explicit mr_cache(std::shared_ptr<domain> shared) noexcept : domain_{std::move(shared)} {}

    [[nodiscard]] const domain& pd() const noexcept { return *domain_; }
    [[nodiscard]] result<ibv_mr*> register_local(arena_state& arena, unsigned access);

private:
    struct entry {
        std::weak_ptr<arena_state> arena;  ///< Keeps the arena's address from being used again.
        ibv_mr* mr;
    };

    std::shared_ptr<domain> domain_;
    std::unordered_map<const arena_state*, entry> known_;
    std::size_t prune_at_ = 0;
};

}  // namespace rpcrdma::detail::verbs
