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
    /// The protocol: "InfiniBand", "RoCE" or "iWARP".
    std::string protocol = {};
    /// The device is siw or rxe.
    bool software = false;
    /// At least one of its ports is up.
    bool active = false;
    /// A client binds a memory window (MW) to each segment, which the server may invalidate, instead of registering a
    /// memory region (MR) for it.
    bool windows = false;
    /// A server can invalidate a client's MW with its reply.
    bool sends_invalidation = false;
    /// A server's connections share their MRs.
    bool shares_registrations = false;
};

/// Opens each of this host's devices for a moment, which blocks. It is safe from any thread.
/// Fails with errc::verbs_left_out, and may throw std::bad_alloc.
RPCRDMA_API result<std::vector<device_info>> list_devices();

}  // namespace rpcrdma
