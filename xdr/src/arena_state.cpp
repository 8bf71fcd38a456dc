#include "xdr/src/arena_state.hpp"

#include "xdr/src/exceptions.hpp"

#include <algorithm>

namespace rpcrdma::detail {

arena_state::~arena_state() {
    entries_.clear();  // Devices deregister the memory before the owner unmaps it.
    if (on_release_) { ignoring_exceptions(on_release_); }
}

bool arena_state::contains(const std::byte* data, std::size_t size) const noexcept {
    const auto offset = reinterpret_cast<std::uintptr_t>(data) - reinterpret_cast<std::uintptr_t>(memory_.data());
    return offset <= memory_.size() && size <= memory_.size() - offset;
}

arena_state::attachment& arena_state::attach(const void* domain, std::unique_ptr<attachment> made) {
    const std::lock_guard lock{mutex_};
    const auto found = std::ranges::find(entries_, domain, &entry::domain);
    if (found != entries_.end()) { return *found->held; }
    entries_.push_back({domain, std::move(made)});
    return *entries_.back().held;
}

arena_state::attachment* arena_state::find(const void* domain) const noexcept {
    const std::lock_guard lock{mutex_};
    const auto found = std::ranges::find(entries_, domain, &entry::domain);
    return found != entries_.end() ? found->held.get() : nullptr;
}

void arena_state::detach(const void* domain) noexcept {
    std::unique_ptr<attachment> leaving;  // It is destroyed after the unlock, because that makes a system call.
    const std::lock_guard lock{mutex_};
    const auto found = std::ranges::find(entries_, domain, &entry::domain);
    if (found == entries_.end()) { return; }
    leaving = std::move(found->held);
    entries_.erase(found);
}

}  // namespace rpcrdma::detail
