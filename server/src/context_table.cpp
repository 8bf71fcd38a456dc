#include "server/src/context_table.hpp"

#include "server/src/fair_eviction.hpp"

#include <algorithm>

namespace rpcrdma::detail {

std::shared_ptr<context_table::entry> context_table::add(std::shared_ptr<gss::context> keys, principal caller,
                                                         time_point now, time_point expiry) {
    auto made = std::make_shared<entry>(std::move(keys), gss::random_handle(), std::move(caller), expiry,
                                        gss::first_callback_sequence);
    made->last_use = now;
    const std::lock_guard lock{mutex_};
    if (entries_.size() == max_contexts_) { make_room(now); }
    entries_.emplace(key_of(made->handle.span()), made);
    return made;
}

std::shared_ptr<context_table::entry> context_table::find(gss::octets handle) {
    const std::lock_guard lock{mutex_};
    const auto found = entries_.find(key_of(handle));
    return found != entries_.end() ? found->second : nullptr;
}

void context_table::erase(gss::octets handle) {
    const std::lock_guard lock{mutex_};
    entries_.erase(key_of(handle));
}

context_table::key context_table::key_of(gss::octets handle) noexcept {
    key copy{};
    if (handle.size() == copy.size()) { std::ranges::copy(handle, copy.begin()); }
    return copy;
}

void context_table::make_room(time_point now) {
    if (std::erase_if(entries_, [now](const auto& each) { return each.second->expiry <= now; }) > 0) { return; }
    evict_fairly(
        entries_, [](const auto& each) { return std::string_view{each.second->other_end.name}; },
        [](const auto& each) { return each.second->last_use.load(); });
}

}  // namespace rpcrdma::detail
