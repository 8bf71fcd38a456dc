#pragma once

#include "transport/src/provider.hpp"

namespace rpcrdma::detail {

/// The providers of one client or server. Tests put others in their place.
struct providers {
    std::shared_ptr<provider> verbs;
    std::shared_ptr<provider> iwarp;

    /// `kind` is `verbs` or `iwarp`.
    [[nodiscard]] provider& of(transport kind) const noexcept { return kind == transport::verbs ? *verbs : *iwarp; }
};

providers make_providers(const connection_options& options);

/// Whether `rdma://` turns to `iwarp` after `verbs` has failed like this.
bool calls_for_iwarp(std::error_code verbs_error) noexcept;

}  // namespace rpcrdma::detail
