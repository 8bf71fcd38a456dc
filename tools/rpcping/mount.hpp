#pragma once

#include "main_loop.hpp"
#include "settings.hpp"

#include <rpcrdma/auth.hpp>
#include <rpcrdma/mount3.hpp>

namespace rpcping {

/// Whether this process may connect from a port below 1024.
bool may_use_reserved_port() noexcept;

/// Asks MOUNT for the export's handle, and then to take us off its list of mounts. Throws run_failure.
rpcrdma::mount3::mounted ask_mount(main_loop& loop, const call_settings& settings, const nfs_settings& nfs,
                                   const rpcrdma::opaque_auth& credential);

}  // namespace rpcping
