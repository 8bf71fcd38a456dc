#pragma once

#include "transport/provider/verbs/shared_state.hpp"

namespace rpcrdma::detail::verbs {

/// See provider::listen().
[[nodiscard]] result<std::unique_ptr<listener>> make_listener(std::shared_ptr<shared_state> shared,
                                                              const socket_address& local);

}  // namespace rpcrdma::detail::verbs
