/// `rpcping devices`.

#include "settings.hpp"
#include "tools/common/json.hpp"

#include <rpcrdma/devices.hpp>

#include <fmt/format.h>

#include <sys/resource.h>

#include <algorithm>

namespace rpcping {
namespace {

namespace json = boost::json;
using rpcrdma::device_info;

/// What one connection's 1 MiB calls need with the default options.
constexpr std::uint64_t enough_locked_bytes = 8 << 20;

constexpr std::string_view how_to_get_one =
    R"(This host has no RDMA device. `iwarp` needs none, and `rdma` falls back to it.
For `verbs`, or for the kernel's NFS client, install rdma-core's providers (ibverbs-providers on Debian) and, as root,
put a software device on a network interface:
  modprobe siw && rdma link add siw0 type siw netdev eth0         # iWARP, which also reaches our `iwarp`
  modprobe rdma_rxe && rdma link add rxe0 type rxe netdev eth0    # RoCE
In a container, pass /dev/infiniband through.
)";

/// RLIMIT_MEMLOCK, or empty if there is no limit.
std::optional<std::uint64_t> locked_memory_limit() {
    rlimit limit{};
    if (::getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) { return std::nullopt; }
    return limit.rlim_cur;
}

json::value json_of(std::error_code error) { return error ? json::value(error.message()) : json::value(); }

json::value json_of(const device_info& device) {
    return json::object{{"name", device.name},
                        {"error", json_of(device.error)},
                        {"protocol", device.protocol},
                        {"software", device.software},
                        {"active", device.active},
                        {"windows", device.windows},
                        {"sends_invalidation", device.sends_invalidation},
                        {"shares_registrations", device.shares_registrations}};
}

void print_json(const std::vector<device_info>& devices, std::error_code error) {
    json::array all;
    for (const device_info& each : devices) { all.push_back(json_of(each)); }
    const auto limit = locked_memory_limit();
    const json::object report{
        {"devices", all}, {"max_locked_bytes", limit ? json::value(*limit) : json::value()}, {"error", json_of(error)}};
    fmt::print("{}\n", tools::json_text(report));
}

void print(const device_info& device) {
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
}

void print_limit() {
    const auto limit = locked_memory_limit();
    fmt::print("locked memory (ulimit -l): {}\n", limit ? fmt::format("{} KiB", *limit / 1024) : "unlimited");
    if (limit && *limit < enough_locked_bytes) {
        fmt::print("  without CAP_IPC_LOCK, 1 MiB calls on `verbs` need {} KiB\n", enough_locked_bytes / 1024);
    }
}

}  // namespace

int show_devices(const devices_settings& settings) {
    const auto found = rpcrdma::list_devices();
    const auto devices = found ? *found : std::vector<device_info>{};
    if (settings.json) {
        print_json(devices, found.error());
        return 0;
    }
    if (!found) {
        fmt::print("{}\n", found.error().message());
    } else if (devices.empty()) {
        fmt::print("{}", how_to_get_one);
    }
    std::ranges::for_each(devices, print);
    print_limit();
    return 0;
}

}  // namespace rpcping
