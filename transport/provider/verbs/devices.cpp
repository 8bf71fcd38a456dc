#include "transport/provider/verbs/device_class.hpp"
#include "transport/provider/verbs/handles.hpp"
#include "transport/support/guard.hpp"

#include <rpcrdma/devices.hpp>

#include <net/if.h>

#include <algorithm>

namespace rpcrdma {
namespace {

using namespace detail::verbs;

std::string type_of(const ibv_gid_entry& entry) {
    switch (entry.gid_type) {
    case IBV_GID_TYPE_ROCE_V1: return "RoCE v1";
    case IBV_GID_TYPE_ROCE_V2: return "RoCE v2";
    default: return "InfiniBand";
    }
}

std::vector<gid_info> read_gids(ibv_context& opened, std::uint32_t port, int table_length) {
    std::vector<gid_info> gids;
    for (int index = 0; index < table_length; ++index) {
        ibv_gid_entry entry{};
        if (::ibv_query_gid_ex(&opened, port, static_cast<std::uint32_t>(index), &entry, 0) != 0) { continue; }
        sockaddr_in6 as_ip{};
        as_ip.sin6_family = AF_INET6;
        std::ranges::copy(entry.gid.raw, std::begin(as_ip.sin6_addr.s6_addr));
        std::array<char, IF_NAMESIZE> interface{};
        ::if_indextoname(entry.ndev_ifindex, interface.data());
        gids.push_back(
            {detail::socket_address{reinterpret_cast<sockaddr*>(&as_ip)}.host(), type_of(entry), interface.data()});
    }
    return gids;
}

void read_ports(ibv_context& opened, device_info& info) {
    ibv_device_attr device{};
    ::ibv_query_device(&opened, &device);
    info.vendor = device.vendor_id;
    info.part = device.vendor_part_id;
    info.firmware.assign(std::begin(device.fw_ver), std::ranges::find(device.fw_ver, '\0'));
    for (std::uint32_t number = 1; number <= device.phys_port_cnt; ++number) {
        ibv_port_attr port{};
        if (::ibv_query_port(&opened, static_cast<std::uint8_t>(number), &port) != 0) { continue; }
        info.ports.push_back({.number = number,
                              .active = port.state == IBV_PORT_ACTIVE,
                              .state = ::ibv_port_state_str(port.state),
                              .mtu = 128U << port.active_mtu,
                              .gids = read_gids(opened, number, port.gid_tbl_len)});
        info.active = info.active || port.state == IBV_PORT_ACTIVE;
        info.protocol = port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
    }
}

result<std::chrono::nanoseconds> time_registration(ibv_pd& pd) {
    constexpr int trials = 5;
    std::vector<std::byte> memory(64 * 1024);
    auto least = std::chrono::nanoseconds::max();
    for (int trial = 0; trial < trials; ++trial) {
        const auto start = std::chrono::steady_clock::now();
        if (!mr_handle{ibv_reg_mr(&pd, memory.data(), memory.size(), unsigned{IBV_ACCESS_LOCAL_WRITE})}) {
            return last_registration_error();
        }
        least = std::min<std::chrono::nanoseconds>(least, std::chrono::steady_clock::now() - start);
    }
    return least;
}

device_info describe(ibv_device& device) {
    device_info info{.name = ::ibv_get_device_name(&device)};
    const std::unique_ptr<ibv_context, destroy_by<ibv_close_device>> opened{::ibv_open_device(&device)};
    const pd_handle pd{opened ? ::ibv_alloc_pd(opened.get()) : nullptr};
    auto facts = pd ? query_device(*opened) : detail::errno_error(errno);
    info.error = facts.error();
    if (!facts) { return info; }
    read_ports(*opened, info);
    if (facts->is_iwarp) { info.protocol = "iWARP"; }
    info.software = is_software(*facts);
    info.survives_fork = ::ibv_is_fork_initialized() != IBV_FORK_DISABLED;

    const auto time = time_registration(*pd);
    info.registration_error = time.error();
    if (time) { info.registration_time = *time; }
    info.window_error = try_window(*pd);
    facts->has_type_2_windows = !info.window_error;
    info.windows = classify(*facts, role::client, registration::automatic)->caps.registration.binds_windows;
    const device_class serving = *classify(*facts, role::server, registration::automatic);
    info.sends_invalidation = serving.caps.sends_invalidation;
    info.shares_registrations = serving.shares_domain;
    return info;
}

}  // namespace

result<std::vector<device_info>> list_devices() {
    int count = 0;
    // A kernel without RDMA gives no list at all.
    const std::unique_ptr<ibv_device*, void (*)(ibv_device**)> list{::ibv_get_device_list(&count),
                                                                    ::ibv_free_device_list};
    std::vector<device_info> found;
    for (int index = 0; list && index < count; ++index) { found.push_back(describe(*list.get()[index])); }
    return found;
}

}  // namespace rpcrdma
