#pragma once

#include "transport/provider/verbs/device_lease.hpp"
#include "transport/provider/verbs/domain.hpp"

#include <map>
#include <set>

namespace rpcrdma::detail::verbs {

/// What the connections of one client or server have in common. It is safe to use from any thread.
class shared_state {
public:
    explicit shared_state(const connection_options& options)
        : strategy_{options.strategy},
          resolve_timeout_{options.connect_timeout},
          budget_{std::make_shared<pin_budget>(options.max_pinned_bytes)} {}

    [[nodiscard]] registration strategy() const noexcept { return strategy_; }
    [[nodiscard]] std::chrono::milliseconds resolve_timeout() const noexcept { return resolve_timeout_; }
    [[nodiscard]] std::size_t pinned_bytes() const noexcept { return budget_->taken(); }
    /// Spreads connections over the device's interrupts.
    [[nodiscard]] unsigned next_vector() noexcept { return vectors_++; }

    [[nodiscard]] result<std::shared_ptr<domain>> domain_for(ibv_context& device, bool shared) {
        if (!shared) { return domain::create(device, budget_); }
        const std::lock_guard lock{mutex_};
        std::weak_ptr<domain>& known = domains_[&device];
        if (auto alive = known.lock()) { return alive; }
        auto made = domain::create(device, budget_);
        if (made) { known = *made; }
        return made;
    }

    /// Returns the device's lease and keeps a reference to it, because librdmacm keeps the device open between
    /// connections.
    [[nodiscard]] std::shared_ptr<device_lease> lease(ibv_context& device) {
        auto found = device_lease::of(device);
        const std::lock_guard lock{mutex_};
        if (found) { leases_.insert(found); }
        return found;
    }
    void forget_removed() noexcept {
        const std::lock_guard lock{mutex_};
        std::erase_if(leases_, [](const auto& each) { return each->is_removed(); });
    }

private:
    registration strategy_;
    std::chrono::milliseconds resolve_timeout_;
    std::shared_ptr<pin_budget> budget_;
    std::atomic<unsigned> vectors_ = 0;
    std::mutex mutex_;
    std::map<ibv_context*, std::weak_ptr<domain>> domains_;
    std::set<std::shared_ptr<device_lease>> leases_;
};

}  // namespace rpcrdma::detail::verbs
