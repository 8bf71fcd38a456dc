#include "transport/provider/verbs/device_class.hpp"
#include "transport/provider/verbs/handles.hpp"
#include "transport/support/guard.hpp"

#include <rpcrdma/devices.hpp>

namespace rpcrdma {
namespace {

using namespace detail::verbs;

void read_ports(ibv_context& opened, device_info& info) {
    ibv_device_attr device{};
    ::ibv_query_device(&opened, &device);
    for (std::uint8_t index = 0; index < device.phys_port_cnt; ++index) {
        ibv_port_attr port{};
        if (::ibv_query_port(&opened, static_cast<std::uint8_t>(index + 1), &port) != 0) { continue; }
        info.active = info.active || port.state == IBV_PORT_ACTIVE;
        info.protocol = port.link_layer == IBV_LINK_LAYER_ETHERNET ? "RoCE" : "InfiniBand";
    }
}

device_info describe(ibv_device& device) {
    device_info info{.name = ::ibv_get_device_name(&device)};
    const std::unique_ptr<ibv_context, destroy_by<ibv_close_device>> opened{::ibv_open_device(&device)};
    const auto facts = opened ? query_device(*opened) : detail::errno_error(errno);
    info.error = facts.error();
    if (!facts) { return info; }
    read_ports(*opened, info);
    if (facts->is_iwarp) { info.protocol = "iWARP"; }
    info.software = is_software(*facts);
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
