/// `rpcping devices`.

#include "host_facts.hpp"
#include "settings.hpp"
#include "tools/common/json.hpp"

#include <rpcrdma/devices.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace rpcping {
namespace {

using rpcrdma::device_info;

constexpr std::string_view how_to_get_one =
    R"(This host has no RDMA device. `iwarp` needs none, and `rdma` falls back to it.
For `verbs`, or for the kernel's NFS client, install rdma-core's providers (ibverbs-providers on Debian) and, as root,
put a software device on a network interface:
  modprobe siw && rdma link add siw0 type siw netdev eth0         # iWARP, which also reaches our `iwarp`
  modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0    # RoCE
In a container, pass /dev/infiniband through.
)";

void print_device(const device_info& device) {
    if (device.error) {
        fmt::print("{}: cannot be used: {}\n", device.name, device.error.message());
        return;
    }
    fmt::print("{}: {}{}, {}\n", device.name, device.protocol, device.software ? " in software" : "",
               device.active ? "up" : "down");
    fmt::print("  a client registers each segment as {}\n",
               device.windows ? "a memory window (MW), which the server may invalidate" : "a memory region (MR)");
    fmt::print("  a server registers memory {}, and {} invalidate a client's rkey\n",
               device.shares_registrations ? "once for all connections" : "for each connection",
               device.sends_invalidation ? "can" : "cannot");
    if (!device.survives_fork) { fmt::print("  a program that forks needs RDMAV_FORK_SAFE=1 on this kernel\n"); }
}

void print_limit(std::optional<std::uint64_t> limit) {
    fmt::print("locked memory (ulimit -l): {}\n", limit ? fmt::format("{} KiB", *limit / 1024) : "unlimited");
    if (limit && *limit < enough_locked_bytes) {
        fmt::print("  without CAP_IPC_LOCK, 1 MiB calls on `verbs` need {} KiB\n", enough_locked_bytes / 1024);
    }
}

}  // namespace

int show_devices(const devices_settings& settings) {
    const host_facts host = gather_host_facts();
    if (settings.json) {
        fmt::print("{}\n", tools::json_text(json_of(host)));
        return 0;
    }
    if (host.devices_error) {
        fmt::print("{}\n", host.devices_error.message());
    } else if (host.devices.empty()) {
        fmt::print("{}", how_to_get_one);
    }
    std::ranges::for_each(host.devices, print_device);
    print_limit(host.max_locked_bytes);
    return 0;
}

}  // namespace rpcping
