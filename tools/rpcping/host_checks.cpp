#include "checks.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace rpcping {
namespace {

using rpcrdma::device_info;
using rpcrdma::gid_info;
using rpcrdma::port_info;

constexpr std::uint32_t best_mtu = 4096;
/// An Ethernet MTU with room for that and RoCE's headers.
constexpr std::uint32_t jumbo_mtu = 4200;
/// A server's default limits need about this much.
constexpr std::uint64_t ample_locked_bytes = std::uint64_t{1} << 30;
constexpr std::uint64_t ample_descriptors = 8192;

bool is_routable(const gid_info& gid) { return gid.type == "RoCE v2" && !gid.address.starts_with("fe80:"); }

std::string interface_of(const port_info& port) {
    const auto named = std::ranges::find_if(port.gids, [](const gid_info& each) { return !each.interface.empty(); });
    return named != port.gids.end() ? named->interface : "INTERFACE";
}

diagnosis check_port(const device_info& device, const port_info& port, const std::string& name) {
    const std::string seen = fmt::format("{} is {}", name, port.state);
    if (port.active) { return {"port", verdict::ok, seen}; }
    return {"port", device.active ? verdict::warning : verdict::failed, seen,
            device.protocol == "InfiniBand"
                ? "check the cable, and that the fabric has a subnet manager such as opensm"
                : fmt::format("check the cable, and run `ip link set {} up`", interface_of(port))};
}

diagnosis check_mtu(const host_facts& host, const device_info& device, const port_info& port, const std::string& name) {
    const auto known = host.interface_mtus.find(interface_of(port));
    const std::string seen = fmt::format(
        "{} has packets of {} bytes{}", name, port.mtu,
        known != host.interface_mtus.end() ? fmt::format(", and {} an MTU of {}", known->first, known->second) : "");
    if (port.mtu >= best_mtu || device.protocol != "RoCE") { return {"mtu", verdict::ok, seen}; }
    return {"mtu", verdict::warning, seen,
            fmt::format("packets of {} bytes are faster; run `ip link set {} mtu {}`, and give every host and switch "
                        "on the way as much",
                        best_mtu, interface_of(port), jumbo_mtu)};
}

diagnosis check_gids(const port_info& port, const std::string& name) {
    std::vector<std::string> addresses;
    for (const gid_info& each : port.gids) {
        if (is_routable(each)) { addresses.push_back(each.address); }
    }
    if (!addresses.empty()) {
        return {"gid", verdict::ok, fmt::format("{} has RoCE v2 at {}", name, fmt::join(addresses, ", "))};
    }
    return {"gid", verdict::warning, name + " has no RoCE v2 GID for a routable address",
            fmt::format("give it an address by `ip address add ADDRESS/PREFIX dev {}`", interface_of(port))};
}

diagnosis check_registration(const host_facts& host, const device_info& device) {
    if (device.registration_error) {
        return {"registration", verdict::failed, device.name + " cannot register 64 KiB",
                device.registration_error.message()};
    }
    using microseconds = std::chrono::duration<double, std::micro>;
    return {"registration", verdict::ok,
            fmt::format("{} registers and deregisters 64 KiB in {:.1f} us; copying as much takes {:.1f} us",
                        device.name, microseconds{device.registration_time}.count(),
                        microseconds{host.copy_time}.count())};
}

diagnosis check_window(const device_info& device) {
    if (device.windows) {
        return {"window", verdict::ok, device.name + " gave a trial window, and clients use windows"};
    }
    const std::string seen = fmt::format("{} {}, so a client registers each chunk", device.name,
                                         device.window_error ? "has no memory windows"
                                                             : "gave a trial window, but its windows are not trusted");
    if (device.software) { return {"window", verdict::ok, seen}; }
    return {"window", verdict::warning, seen,
            "servers need none; a client that trusts its server is faster with `--registration pooled`"};
}

void check_device(const host_facts& host, const device_info& device, diagnoses& found) {
    if (device.error) {
        found.push_back({"device", verdict::failed,
                         fmt::format("{} cannot be used: {}", device.name, device.error.message()),
                         "check the permissions of /dev/infiniband, and that a container has its files"});
        return;
    }
    found.push_back({"device", verdict::ok,
                     fmt::format("{} is {}{}, vendor {:#x}, part {}{}{}", device.name, device.protocol,
                                 device.software ? " in software" : "", device.vendor, device.part,
                                 device.firmware.empty() ? "" : ", firmware ", device.firmware)});
    for (const port_info& port : device.ports) {
        const std::string name = fmt::format("{} port {}", device.name, port.number);
        found.push_back(check_port(device, port, name));
        if (!port.active) { continue; }
        found.push_back(check_mtu(host, device, port, name));
        if (device.protocol == "RoCE") { found.push_back(check_gids(port, name)); }
    }
    found.push_back(check_registration(host, device));
    found.push_back(check_window(device));
}

diagnosis check_memlock(const host_facts& host) {
    if (!host.max_locked_bytes) { return {"memlock", verdict::ok, "locked memory is unlimited"}; }
    const std::uint64_t limit = *host.max_locked_bytes;
    const std::string seen = fmt::format("`ulimit -l` is {} KiB", limit / 1024);
    if (limit >= ample_locked_bytes) { return {"memlock", verdict::ok, seen}; }
    if (host.ignores_lock_limit) { return {"memlock", verdict::ok, seen + ", but this process has CAP_IPC_LOCK"}; }
    if (host.devices.empty()) { return {"memlock", verdict::ok, seen + ", and iwarp locks nothing"}; }
    const bool is_too_low = limit < enough_locked_bytes;
    return {"memlock", is_too_low ? verdict::failed : verdict::warning,
            seen + (is_too_low ? ", too little for calls of 1 MiB" : ", enough for a client but not for a busy server"),
            "set LimitMEMLOCK=infinity in the service's unit, or `* - memlock unlimited` in /etc/security/limits.conf"};
}

diagnosis check_descriptors(const host_facts& host) {
    const std::string seen = fmt::format("`ulimit -n` is {}", host.max_descriptors);
    if (host.max_descriptors >= ample_descriptors) { return {"descriptors", verdict::ok, seen}; }
    return {"descriptors", verdict::warning, seen + ", and each connection on iwarp or tcp takes one",
            fmt::format("for a server, set LimitNOFILE={} or more in its unit", ample_descriptors)};
}

diagnosis check_fork(const host_facts& host) {
    const auto is_usable = [](const device_info& each) { return !each.error; };
    const auto usable = std::ranges::find_if(host.devices, is_usable);
    if (usable == host.devices.end()) { return {"fork", verdict::skipped, "it matters only with a device"}; }
    if (usable->survives_fork) { return {"fork", verdict::ok, "registered memory survives a fork()"}; }
    return {"fork", verdict::warning, "a fork() may take registered memory from the parent",
            "use Linux 5.12 or later, or set RDMAV_FORK_SAFE=1 for programs that fork"};
}

}  // namespace

diagnoses check_host(const host_facts& host) {
    diagnoses found;
    if (host.devices_error) {
        found.push_back({"device", verdict::warning, "no device can be used", host.devices_error.message()});
    } else if (host.devices.empty()) {
        found.push_back({"device", verdict::warning, "this host has no RDMA device, so rdma:// uses iwarp over TCP",
                         "for a card, load its driver and install ibverbs-providers; `rpcping devices` shows how to "
                         "add one in software"});
    }
    for (const device_info& each : host.devices) { check_device(host, each, found); }
    found.push_back(check_memlock(host));
    found.push_back(check_descriptors(host));
    found.push_back(check_fork(host));
    return found;
}

diagnosis check_route(const host_facts& host, const std::string& source) {
    const std::string bare = source.substr(0, source.find('%'));
    const std::string seen = "the route leaves from " + source;
    if (bare.starts_with("127.") || bare == "::1") {
        return {"route", verdict::ok, seen + ", where rdma:// uses iwarp"};
    }
    for (const device_info& device : host.devices) {
        for (const port_info& port : device.ports) {
            const auto gid = std::ranges::find(port.gids, bare, &gid_info::address);
            if (gid == port.gids.end()) { continue; }
            return {"route", verdict::ok,
                    fmt::format("{}, on {} of {} port {}", seen, gid->interface, device.name, port.number)};
        }
    }
    // Only on RoCE do the GIDs name IP addresses.
    const auto is_roce = [](const device_info& each) { return each.protocol == "RoCE"; };
    if (host.devices.empty() || !std::ranges::all_of(host.devices, is_roce)) { return {"route", verdict::ok, seen}; }
    return {"route", verdict::failed, seen + ", which no RoCE port has",
            "use the server's address on the RoCE network, or choose ours with --source; see `ip route get HOST`"};
}

}  // namespace rpcping
