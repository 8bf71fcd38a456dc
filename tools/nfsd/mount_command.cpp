#include "mount_command.hpp"

#include <fmt/core.h>

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <memory>

namespace nfsd {
namespace {

bool is_ipv6(std::string_view host) noexcept { return host.find(':') != std::string_view::npos; }

struct own_address {
    std::string host;
    bool is_loopback;
};

std::vector<own_address> own_addresses() {
    ifaddrs* first = nullptr;
    if (::getifaddrs(&first) != 0) { return {}; }
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner{first, ::freeifaddrs};
    std::vector<own_address> all;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        std::array<char, NI_MAXHOST> text{};
        const bool usable = each->ifa_addr != nullptr && (each->ifa_flags & IFF_UP) != 0 &&
                            ::getnameinfo(each->ifa_addr, sizeof(sockaddr_storage), text.data(), text.size(), nullptr,
                                          0, NI_NUMERICHOST) == 0;
        if (usable && std::ranges::count(text, '%') == 0) {
            all.push_back({text.data(), (each->ifa_flags & IFF_LOOPBACK) != 0});
        }
    }
    return all;
}

std::string host_for(const std::string& bound, const tools::allow_list& allowed) {
    if (bound != "::" && bound != "0.0.0.0") { return bound; }
    std::vector<own_address> candidates = own_addresses();
    if (!is_ipv6(bound)) {
        std::erase_if(candidates, [](const own_address& each) { return is_ipv6(each.host); });
    }
    const auto rank = [&](const own_address& each) {
        return std::tuple{!allowed.allows(each.host), each.is_loopback, is_ipv6(each.host)};
    };
    return candidates.empty() ? "127.0.0.1" : std::ranges::min(candidates, {}, rank).host;
}

std::string for_shell(const std::string& word) {
    if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/:._-+") ==
        std::string::npos) {
        return word;
    }
    std::string quoted = "'";
    for (const char each : word) { quoted += each == '\'' ? std::string{"'\\''"} : std::string{each}; }
    return quoted + '\'';
}

}  // namespace

std::string mount_command(const rpcrdma::address& bound, std::uint16_t mount_port, const std::string& path,
                          const tools::allow_list& allowed) {
    const std::string host = host_for(bound.host, allowed);
    const std::string_view family = is_ipv6(host) ? "6" : "";
    return fmt::format("mount -t nfs -o vers=3,proto={}{},port={},mountproto=tcp{},mountport={},nolock {} /mnt",
                       bound.scheme == rpcrdma::transport::tcp ? "tcp" : "rdma", family, bound.port, family, mount_port,
                       for_shell((is_ipv6(host) ? '[' + host + ']' : host) + ':' + path));
}

}  // namespace nfsd
