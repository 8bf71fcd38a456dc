#pragma once

#include <rpcrdma/detail/export.h>
#include <rpcrdma/result.hpp>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace rpcrdma {

/// An entry of a port's GID table. On RoCE each stands for an IP address of a network interface.
struct gid_info {
    /// It is written as an IP address.
    std::string address = {};
    /// The type: "InfiniBand", "RoCE v1" or "RoCE v2".
    std::string type = {};
    /// The network interface's name. It is empty if there is none.
    std::string interface = {};
};

struct port_info {
    std::uint32_t number = 0;
    bool active = false;
    /// The state by libibverbs' name, such as "active" or "down".
    std::string state = {};
    /// The most data in one packet.
    std::uint32_t mtu = 0;
    std::vector<gid_info> gids = {};
};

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
    /// The maker's and the chip's numbers.
    std::uint32_t vendor = 0;
    std::uint32_t part = 0;
    std::string firmware = {};
    std::vector<port_info> ports = {};
    /// Why a trial memory window could not be allocated.
    std::error_code window_error = {};
    /// Why a trial buffer of 64 KiB could not be registered, or else the least time that it took, with deregistering.
    std::error_code registration_error = {};
    std::chrono::nanoseconds registration_time{0};
    /// A fork() leaves registered memory with the parent, as on Linux 5.12 and later.
    bool survives_fork = false;
};

/// Opens each of this host's devices for a moment, which blocks. It is safe from any thread.
/// Fails with errc::verbs_left_out, and may throw std::bad_alloc.
RPCRDMA_API result<std::vector<device_info>> list_devices();

}  // namespace rpcrdma
