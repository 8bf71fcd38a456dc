#include "transport/provider/verbs/cm_channel.hpp"

#include "transport/support/guard.hpp"

namespace rpcrdma::detail::verbs {

cm_channel::cm_channel(loop& event_loop, event_channel_handle handle) : handle_{std::move(handle)} {
    watch_ = event_loop.make_watch(handle_->fd, [this](readiness) {
        const auto alive = shared_from_this();
        const std::error_code error = catching([this] { return deliver_next(); });
        if (!error) { return; }
        // The event that was lost may have been anyone's.
        has_failed_ = true;
        for (const auto& [id, each] : members_) { each->on_cm_failure(error); }
    });
    watch_->wait(readiness::readable);
}

std::error_code cm_channel::deliver_next() {
    auto next = next_event(*handle_);
    if (!next) { return next.error(); }
    watch_->wait(readiness::readable);
    std::optional<cm_event>& event = *next;
    if (!event) { return {}; }
    if (const auto found = members_.find(event->id); found != members_.end()) { found->second->on_cm_event(*event); }
    return {};
}

}  // namespace rpcrdma::detail::verbs
