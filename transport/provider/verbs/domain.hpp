#pragma once

#include "transport/provider/verbs/handles.hpp"
#include "xdr/src/arena_state.hpp"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace rpcrdma::detail::verbs {

/// The bytes that one client or server may keep registered. It is safe to use from any thread.
class pin_budget {
public:
    explicit pin_budget(std::size_t bytes) noexcept : whole_{bytes}, left_{bytes} {}

    [[nodiscard]] bool take(std::size_t bytes) noexcept;
    void give_back(std::size_t bytes) noexcept { left_ += bytes; }
    [[nodiscard]] std::size_t taken() const noexcept { return whole_ - left_; }

private:
    std::size_t whole_;
    std::atomic<std::size_t> left_;
};

/// A protection domain (PD) and the arenas registered in it. An arena's MR ends with the arena or with the PD,
/// whichever goes first. It is safe to use from any thread.
class domain {
public:
    static result<std::shared_ptr<domain>> create(ibv_context& device, std::shared_ptr<pin_budget> budget);

    domain(std::shared_ptr<ibv_pd> handle, std::shared_ptr<pin_budget> budget) noexcept
        : handle_{std::move(handle)}, budget_{std::move(budget)} {}
    domain(const domain&) = delete;
    domain& operator=(const domain&) = delete;
    ~domain();

    [[nodiscard]] ibv_pd& handle() const noexcept { return *handle_; }
    /// Registers all of `arena` on first use. An arena serves one purpose, so `access` is the same each time.
    /// The MR of one that is read-only afterwards has no rights, and can only be sent from.
    [[nodiscard]] result<ibv_mr*> register_local(arena_state& arena, unsigned access);

private:
    [[nodiscard]] result<ibv_mr*> try_register(arena_state& arena, unsigned access);
    /// Makes the pools of registered arenas unmap their idle memory, which is locked for as long as it is registered.
    void reclaim();

    std::shared_ptr<ibv_pd> handle_;
    std::shared_ptr<pin_budget> budget_;
    std::mutex mutex_;
    std::vector<std::weak_ptr<arena_state>> arenas_;
};

/// One connection's cache of the MRs in its PD. A hit takes no lock.
class mr_cache {
public:
    explicit mr_cache(std::shared_ptr<domain> shared) noexcept : domain_{std::move(shared)} {}

    [[nodiscard]] ibv_pd& handle() const noexcept { return domain_->handle(); }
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
