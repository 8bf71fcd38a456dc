#pragma once

#include "transport/provider/verbs/cm_channel.hpp"
#include "transport/provider/verbs/device_lease.hpp"
#include "transport/provider/verbs/poll_group.hpp"

#include <map>
#include <set>

namespace rpcrdma::detail::verbs {

/// What the connections of one client or server have in common. It is safe to use from any thread.
class shared_state {
public:
    explicit shared_state(const connection_options& options);

    [[nodiscard]] registration strategy() const noexcept { return strategy_; }
    [[nodiscard]] const fabric_options& fabric() const noexcept { return fabric_; }
    [[nodiscard]] std::chrono::milliseconds resolve_timeout() const noexcept { return resolve_timeout_; }
    [[nodiscard]] std::size_t pinned_bytes() const noexcept { return budget_->taken(); }
    [[nodiscard]] const std::shared_ptr<event_log>& events() const noexcept { return events_; }

    /// These two are called on `event_loop`, and make what they return if no connection there has it.
    [[nodiscard]] result<std::shared_ptr<cm_channel>> cm_channel_for(loop& event_loop);
    [[nodiscard]] result<std::shared_ptr<poll_group>> poll_group_for(loop& event_loop, ibv_context& device,
                                                                     std::uint32_t max_completions);
    [[nodiscard]] result<std::shared_ptr<domain>> domain_for(ibv_context& device, bool shared);

    /// Asks each device only once, and tries a window only for a client that may use them.
    [[nodiscard]] result<device_facts> facts_of(ibv_context& device, role side);
    /// These two keep the sizes that the device has first granted. Every connection wants the same.
    [[nodiscard]] std::optional<queue_sizes> granted_sizes(ibv_context& device);
    void set_granted_sizes(ibv_context& device, const queue_sizes& sizes);

    /// Returns the device's lease and keeps a reference to it, because librdmacm keeps the device open between
    /// connections. A card has none.
    [[nodiscard]] std::shared_ptr<device_lease> lease(ibv_context& device, const device_facts& facts);
    void forget_removed() noexcept;

private:
    struct known_device {
        /// A new device may get the context's address from one that has gone.
        std::string name;
        std::optional<device_facts> facts = {};
        std::optional<queue_sizes> granted = {};
    };

    /// The caller holds the mutex.
    known_device& known(ibv_context& device);

    registration strategy_;
    fabric_options fabric_;
    std::chrono::milliseconds resolve_timeout_;
    std::shared_ptr<pin_budget> budget_;
    std::shared_ptr<event_log> events_;
    std::mutex mutex_;
    std::map<loop*, unsigned> vectors_;  // Each loop keeps to one of a device's interrupts.
    std::map<loop*, std::weak_ptr<cm_channel>> cm_channels_;
    std::map<std::pair<loop*, ibv_context*>, std::weak_ptr<poll_group>> poll_groups_;
    std::map<ibv_context*, std::weak_ptr<domain>> domains_;
    std::map<ibv_context*, known_device> devices_;
    std::set<std::shared_ptr<device_lease>> leases_;
};

}  // namespace rpcrdma::detail::verbs
