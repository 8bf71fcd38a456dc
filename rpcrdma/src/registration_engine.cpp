#include "rpcrdma/src/registration_engine.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>

namespace rpcrdma::detail {

result<registration_strategy> choose_strategy(const registration_traits& device, window_use wanted) {
    if (wanted == window_use::always && !device.has_type_2_windows) { return errc::windows_unsupported; }
    const bool has_sound_windows = device.has_type_2_windows && device.enforces_windows;
    if (wanted == window_use::always || (wanted == window_use::if_enforced && has_sound_windows)) {
        // An MW is not taken back before the reply: the peer might invalidate it too, and that crashes rxe.
        return registration_strategy{.binds_windows = true, .revokes_at_once = false, .takes_invalidation = true};
    }
    // A peer cannot invalidate an MR that came from ibv_reg_mr().
    return registration_strategy{
        .binds_windows = false, .revokes_at_once = device.deregistration_waits, .takes_invalidation = false};
}

bool registration_set::holds(std::uint32_t rkey) const noexcept {
    return std::ranges::find(held_, rkey, &remote_mr::rkey) != held_.end();
}

result<segment> registration_engine::register_run(registration_set& set, cursor run, remote_access access,
                                                  std::uint32_t xid) const {
    // The room comes first, so that no registration is ever lost to a failed allocation.
    if (set.held_.size() == set.held_.capacity()) { set.held_.reserve(2 * set.held_.size() + 1); }
    const result<remote_mr> made = device_.register_remote(run, access, xid);
    if (!made) { return made.error(); }
    set.held_.push_back(*made);
    return segment{.handle = made->rkey, .length = made->length, .offset = made->offset};
}

void registration_engine::bind(registration_set& set) const {
    set.left_to_us_ = set.size();
    if (!strategy_.binds_windows) { return; }
    for (const remote_mr& window : set.held_) { send_queue_.add_bind(window); }
}

bool registration_engine::invalidate(registration_set& set, std::optional<std::uint32_t> by_peer) const {
    if (by_peer) { --set.left_to_us_; }
    if (!strategy_.binds_windows) { return false; }
    for (const remote_mr& window : set.held_) {
        if (window.rkey != by_peer) { send_queue_.add_invalidate(window); }
    }
    return set.left_to_us_ > 0;
}

std::error_code registration_engine::deregister(registration_set& set) const noexcept {
    std::error_code first;
    for (const remote_mr& each : set.held_) {
        const std::error_code error = device_.deregister(each);
        if (!first) { first = error; }
    }
    set.held_.clear();
    set.left_to_us_ = 0;
    return first;
}

}  // namespace rpcrdma::detail
