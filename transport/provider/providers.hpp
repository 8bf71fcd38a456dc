#pragma once

#include "transport/provider/provider.hpp"

namespace rpcrdma::detail {

/// The providers of one client or server. Tests put others in their place.
struct providers {
    std::shared_ptr<provider> verbs;
    std::shared_ptr<provider> iwarp;

    /// `kind` is `verbs` or `iwarp`, and is not left out.
    [[nodiscard]] provider& of(transport kind) const noexcept { return kind == transport::verbs ? *verbs : *iwarp; }
    [[nodiscard]] bool leaves_out(transport kind) const noexcept { return kind == transport::verbs && !verbs; }
    [[nodiscard]] std::size_t pinned_bytes() const noexcept { return verbs ? verbs->pinned_bytes() : 0; }
};

providers make_providers(const connection_options& options);

/// Returns whether `rdma://` falls back to `iwarp` after `verbs` has failed like this.
bool calls_for_iwarp(std::error_code verbs_error) noexcept;

}  // namespace rpcrdma::detail
