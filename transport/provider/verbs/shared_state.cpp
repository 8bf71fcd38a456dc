#include "transport/provider/verbs/shared_state.hpp"

#include "transport/provider/verbs/credentials.hpp"

namespace rpcrdma::detail::verbs {

shared_state::shared_state(const connection_options& options)
    : strategy_{options.strategy},
      fabric_{options.fabric},
      resolve_timeout_{options.connect_timeout},
      budget_{std::make_shared<pin_budget>(options.max_pinned_bytes)},
      events_{std::make_shared<event_log>(options.log)} {}

result<std::shared_ptr<cm_channel>> shared_state::cm_channel_for(loop& event_loop) {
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

result<std::shared_ptr<poll_group>> shared_state::poll_group_for(loop& event_loop, ibv_context& device,
                                                                 std::uint32_t max_completions) {
    const std::lock_guard lock{mutex_};
    std::weak_ptr<poll_group>& known = poll_groups_[{&event_loop, &device}];
    if (auto alive = known.lock(); alive && alive->takes_members()) { return alive; }
    const unsigned vector = vectors_.try_emplace(&event_loop, vectors_.size()).first->second;
    auto made = poll_group::create(event_loop, device, max_completions, vector);
    if (!made) { return made; }
    if (const auto error = fabric_.device_events ? (*made)->read_events(events_) : std::error_code{}) { return error; }
    known = *made;
    return made;
}

result<std::shared_ptr<domain>> shared_state::domain_for(ibv_context& device, bool shared) {
    if (!shared) { return domain::create(device, budget_, fabric_.relaxed_ordering); }
    const std::lock_guard lock{mutex_};
    std::weak_ptr<domain>& known = domains_[&device];
    if (auto alive = known.lock()) { return alive; }
    auto made = domain::create(device, budget_, fabric_.relaxed_ordering);
    if (made) { known = *made; }
    return made;
}

result<device_facts> shared_state::facts_of(ibv_context& device, role side) {
    const std::lock_guard lock{mutex_};
    std::optional<device_facts>& kept = known(device).facts;
    if (kept) { return *kept; }
    auto facts = query_device(device);
    if (!facts) { return facts; }
    if (side == role::client && (strategy_ == registration::automatic || strategy_ == registration::windows)) {
        const pd_handle pd{::ibv_alloc_pd(&device)};
        if (!pd) { return last_error(); }
        facts->has_type_2_windows = !try_window(*pd);
    }
    kept = *facts;
    return facts;
}

std::optional<queue_sizes> shared_state::granted_sizes(ibv_context& device) {
    const std::lock_guard lock{mutex_};
    return known(device).granted;
}

void shared_state::set_granted_sizes(ibv_context& device, const queue_sizes& sizes) {
    const std::lock_guard lock{mutex_};
    known(device).granted = sizes;
}

std::shared_ptr<device_lease> shared_state::lease(ibv_context& device, const device_facts& facts) {
    if (!is_software(facts)) { return nullptr; }
    auto found = device_lease::of(device);
    const std::lock_guard lock{mutex_};
    if (found) { leases_.insert(found); }
    return found;
}

void shared_state::forget_removed() noexcept {
    const std::lock_guard lock{mutex_};
    std::erase_if(leases_, [](const auto& each) { return each->is_removed(); });
}

shared_state::known_device& shared_state::known(ibv_context& device) {
    known_device& found = devices_[&device];
    if (const char* name = ::ibv_get_device_name(device.device); found.name != name) { found = {name}; }
    return found;
}

}  // namespace rpcrdma::detail::verbs
