#pragma once

#include <rpcrdma/detail/export.h>
#include <rpcrdma/result.hpp>

#include <string>
#include <vector>

namespace rpcrdma {

/// One RDMA device, and what the library would do on it with the default options.
struct device_info {
    std::string name = {};
    /// Why it cannot be used, which leaves the rest unknown.
    std::error_code error = {};
    /// "InfiniBand", "RoCE" or "iWARP".
    std::string protocol = {};
    /// It is siw or rxe.
    bool software = false;
    /// At least one of its ports is up.
    bool active = false;
    /// A client opens memory by windows, which the server may invalidate, and not by a region for each segment.
    bool windows = false;
    /// A server can invalidate a client's window with its reply.
    bool sends_invalidation = false;
    /// A server's connections share their registrations.
    bool shares_registrations = false;
};

/// Opens each of this host's devices for a moment, which blocks. Safe from any thread.
/// Fails with errc::verbs_left_out, and may throw std::bad_alloc.
RPCRDMA_API result<std::vector<device_info>> list_devices();

}  // namespace rpcrdma
