#pragma once

#include "transport/provider/provider.hpp"

#include <rpcrdma/statistics.hpp>

namespace rpcrdma::detail {

/// The providers of one client or server. Tests put others in their place.
struct providers {
    std::shared_ptr<provider> verbs;
    std::shared_ptr<provider> iwarp;

    /// `kind` is `verbs` or `iwarp`, and is not left out.
    [[nodiscard]] provider& of(transport kind) const noexcept { return kind == transport::verbs ? *verbs : *iwarp; }
    [[nodiscard]] bool leaves_out(transport kind) const noexcept { return kind == transport::verbs && !verbs; }
    /// Returns a snapshot with what belongs to no connection.
    [[nodiscard]] snapshot statistics() const noexcept {
        if (!verbs) { return {}; }
        return {.total = {.device_events = verbs->device_events()}, .pinned_bytes = verbs->pinned_bytes()};
    }
};

providers make_providers(const connection_options& options);

/// Returns the provider that a URL of that scheme tries first.
transport first_provider(transport scheme, const socket_address& host) noexcept;
/// Returns whether `verbs` has failed because this host has no device for the address.
bool lacks_device(std::error_code verbs_error) noexcept;

}  // namespace rpcrdma::detail
