#pragma once

#include "transport/provider/verbs/cm_channel.hpp"
#include "transport/provider/verbs/credentials.hpp"
#include "transport/provider/verbs/device_lease.hpp"
#include "transport/provider/verbs/poll_group.hpp"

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

    /// These two are called on `event_loop`, and make what they return if no connection there has it.
    [[nodiscard]] result<std::shared_ptr<cm_channel>> cm_channel_for(loop& event_loop) {
        const std::lock_guard lock{mutex_};
        std::weak_ptr<cm_channel>& known = cm_channels_[&event_loop];
        if (auto alive = known.lock(); alive && !alive->has_failed() && takes_commands(alive->handle()->fd)) {
            return alive;
        }
        auto handle = create_event_channel();
        if (!handle) { return handle.error(); }
        auto made = std::make_shared<cm_channel>(event_loop, std::move(*handle));
        known = made;
        return made;
    }
    [[nodiscard]] result<std::shared_ptr<poll_group>> poll_group_for(loop& event_loop, ibv_context& device,
                                                                     std::uint32_t max_completions) {
        const std::lock_guard lock{mutex_};
        std::weak_ptr<poll_group>& known = poll_groups_[{&event_loop, &device}];
        if (auto alive = known.lock(); alive && alive->takes_members()) { return alive; }
        auto made = poll_group::create(event_loop, device, max_completions, next_vector_++);
        if (made) { known = *made; }
        return made;
    }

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
    std::mutex mutex_;
    unsigned next_vector_ = 0;  // It spreads the poll groups over the device's interrupts.
    std::map<loop*, std::weak_ptr<cm_channel>> cm_channels_;
    std::map<std::pair<loop*, ibv_context*>, std::weak_ptr<poll_group>> poll_groups_;
    std::map<ibv_context*, std::weak_ptr<domain>> domains_;
    std::set<std::shared_ptr<device_lease>> leases_;
};

}  // namespace rpcrdma::detail::verbs
