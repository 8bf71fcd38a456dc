#pragma once
/// The kernel takes a write() on an RDMA descriptor only with the very credentials that opened it. A fork() or any
/// change of user replaces those, even one that is undone. Every command of the connection manager is a write(), and so
/// is the doorbell of siw and rxe.

#include "transport/provider/verbs/handles.hpp"

namespace rpcrdma::detail::verbs {

/// Whether this thread may use the descriptor.
[[nodiscard]] bool takes_commands(int descriptor) noexcept;

/// Gives the id a context of its device that this thread may use. librdmacm opens each device once for good, so after a
/// change this opens another, which likewise stays open. Fails with errc::process_changed once 64 have been opened.
[[nodiscard]] std::error_code renew_context(rdma_cm_id& id);

}  // namespace rpcrdma::detail::verbs
