#include "host_facts.hpp"

#include <rpcrdma/error.hpp>

#include <linux/capability.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <memory>

namespace rpcping {
namespace {

namespace json = boost::json;

/// It counts only in the first user namespace, which maps every id.
bool has_lock_capability() {
    std::uint64_t mapped = 0;
    std::ifstream{"/proc/self/uid_map"} >> mapped >> mapped >> mapped;
    if (mapped != UINT32_MAX) { return false; }
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
    return ::syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & 1U << CAP_IPC_LOCK) != 0;
}

std::uint32_t mtu_of(const std::string& interface) noexcept {
    ifreq request{};
    interface.copy(std::begin(request.ifr_name), IFNAMSIZ - 1);
    const int socket = ::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ::ioctl(socket, SIOCGIFMTU, &request);
    ::close(socket);
    return static_cast<std::uint32_t>(request.ifr_mtu);
}

/// Each copy has memory of its own, as a call's has.
std::chrono::nanoseconds time_copy() {
    constexpr std::ptrdiff_t size = 64 * 1024;
    constexpr std::ptrdiff_t trials = 16;
    std::vector<char> memory(2 * size * trials, 1);
    auto least = std::chrono::nanoseconds::max();
    for (auto from = memory.begin(); from != memory.end(); from += 2 * size) {
        const auto start = std::chrono::steady_clock::now();
        std::copy_n(from, size, from + size);
        std::atomic_signal_fence(std::memory_order_seq_cst);
        least = std::min<std::chrono::nanoseconds>(least, std::chrono::steady_clock::now() - start);
    }
    return least;
}

json::value json_of(std::error_code error) { return error ? json::value(error.message()) : json::value(); }

json::value json_of(const rpcrdma::port_info& port) {
    json::array gids;
    for (const rpcrdma::gid_info& each : port.gids) {
        gids.push_back(json::object{{"address", each.address}, {"type", each.type}, {"interface", each.interface}});
    }
    return json::object{
        {"number", port.number}, {"active", port.active}, {"state", port.state}, {"mtu", port.mtu}, {"gids", gids}};
}

json::value json_of(const rpcrdma::device_info& device) {
    json::array ports;
    for (const rpcrdma::port_info& each : device.ports) { ports.push_back(json_of(each)); }
    return json::object{{"name", device.name},
                        {"error", json_of(device.error)},
                        {"protocol", device.protocol},
                        {"software", device.software},
                        {"active", device.active},
                        {"windows", device.windows},
                        {"sends_invalidation", device.sends_invalidation},
                        {"shares_registrations", device.shares_registrations},
                        {"vendor", device.vendor},
                        {"part", device.part},
                        {"firmware", device.firmware},
                        {"ports", ports},
                        {"window_error", json_of(device.window_error)},
                        {"registration_error", json_of(device.registration_error)},
                        {"registration_ns", device.registration_time.count()},
                        {"survives_fork", device.survives_fork}};
}

}  // namespace

host_facts gather_host_facts() {
    const auto found = rpcrdma::list_devices();
    host_facts host{
        .devices_error = found.error(), .ignores_lock_limit = has_lock_capability(), .copy_time = time_copy()};
    if (found) { host.devices = *found; }
    if (rlimit locked{}; ::getrlimit(RLIMIT_MEMLOCK, &locked) == 0 && locked.rlim_cur != RLIM_INFINITY) {
        host.max_locked_bytes = locked.rlim_cur;
    }
    if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) { host.max_descriptors = files.rlim_cur; }
    if (utsname system{}; ::uname(&system) == 0) { host.kernel = std::begin(system.release); }
    for (const rpcrdma::device_info& device : host.devices) {
        for (const rpcrdma::port_info& port : device.ports) {
            for (const rpcrdma::gid_info& gid : port.gids) {
                host.interface_mtus[gid.interface] = mtu_of(gid.interface);
            }
        }
    }
    return host;
}

rpcrdma::result<std::string> source_for(const rpcrdma::address& server) {
    addrinfo hints{};
    hints.ai_socktype = SOCK_DGRAM;
    addrinfo* found = nullptr;
    if (::getaddrinfo(server.host.c_str(), "9", &hints, &found) != 0) { return rpcrdma::errc::host_not_found; }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, ::freeaddrinfo};

    sockaddr_storage local{};
    socklen_t size = sizeof local;
    auto* const place = reinterpret_cast<sockaddr*>(&local);
    std::array<char, NI_MAXHOST> host{};
    const int socket = ::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool has_route =
        ::connect(socket, found->ai_addr, found->ai_addrlen) == 0 && ::getsockname(socket, place, &size) == 0;
    ::close(socket);
    if (!has_route) { return rpcrdma::errc::no_route; }
    ::getnameinfo(place, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return std::string{host.data()};
}

bool is_own(const std::string& host) {
    addrinfo* found = nullptr;
    if (::getaddrinfo(host.c_str(), "0", nullptr, &found) != 0) { return false; }
    const int socket = ::socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    const bool is_bound = ::bind(socket, found->ai_addr, found->ai_addrlen) == 0;
    ::close(socket);
    ::freeaddrinfo(found);
    return is_bound;
}

json::object json_of(const host_facts& host) {
    json::array devices;
    for (const rpcrdma::device_info& each : host.devices) { devices.push_back(json_of(each)); }
    return {{"devices", devices},
            {"max_locked_bytes", host.max_locked_bytes ? json::value(*host.max_locked_bytes) : json::value()},
            {"error", json_of(host.devices_error)}};
}

}  // namespace rpcping
