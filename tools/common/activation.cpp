#include "tools/common/activation.hpp"

#include <fmt/core.h>

#include <netdb.h>
#include <systemd/sd-daemon.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

namespace tools {
namespace {

using rpcrdma::transport;

struct inherited_socket {
    [[nodiscard]] bool is_for_mount(std::optional<std::uint16_t> mount_port) const noexcept {
        return name == "mount" || (!rpcrdma::parse_transport(name) && local.port == mount_port);
    }

    int descriptor;
    std::string name;
    rpcrdma::address local;
};

bool is_wildcard(const rpcrdma::address& local) { return local.host == "::" || local.host == "0.0.0.0"; }

inherited_socket describe(int descriptor, std::string name) {
    sockaddr_storage local{};
    socklen_t size = sizeof local;
    auto* const place = reinterpret_cast<sockaddr*>(&local);
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    if (::sd_is_socket_inet(descriptor, AF_UNSPEC, SOCK_STREAM, 1, 0) <= 0 ||
        ::getsockname(descriptor, place, &size) != 0 ||
        ::getnameinfo(place, size, host.data(), host.size(), port.data(), port.size(),
                      NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
        throw std::runtime_error{fmt::format(
            "the inherited descriptor {} is no TCP socket that listens; use ListenStream= with a port, and Accept=no",
            descriptor)};
    }
    const auto number = static_cast<std::uint16_t>(std::stoi(port.data()));
    const transport usual = number == rpcrdma::default_tcp_port ? transport::tcp : transport::rdma;
    const transport scheme = rpcrdma::parse_transport(name).value_or(usual);
    return {descriptor, std::move(name), {scheme, host.data(), number}};
}

std::vector<inherited_socket> find_all() {
    char** names = nullptr;
    const int count = ::sd_listen_fds_with_names(/*unset_environment=*/0, &names);
    if (count < 0) { throw std::system_error{-count, std::system_category(), "LISTEN_FDS"}; }
    const std::vector<std::string> copies(names, names + count);
    std::for_each(names, names + count, std::free);
    std::free(static_cast<void*>(names));
    std::vector<inherited_socket> all;
    all.reserve(copies.size());
    for (const std::string& name : copies) {
        all.push_back(describe(SD_LISTEN_FDS_START + static_cast<int>(all.size()), name));
    }
    return all;
}

std::vector<inherited_socket>& untaken() {
    static std::vector<inherited_socket> all = find_all();
    return all;
}

}  // namespace

std::vector<rpcrdma::address> inherited_addresses(std::optional<std::uint16_t> mount_port) {
    std::vector<rpcrdma::address> found;
    for (const inherited_socket& each : untaken()) {
        if (!each.is_for_mount(mount_port)) { found.push_back(each.local); }
    }
    return found;
}

std::vector<rpcrdma::address> inherited_mount_addresses(std::uint16_t mount_port) {
    std::vector<rpcrdma::address> found;
    for (const inherited_socket& each : untaken()) {
        if (each.is_for_mount(mount_port)) { found.push_back({transport::tcp, each.local.host, each.local.port}); }
    }
    return found;
}

std::optional<int> take_inherited(const rpcrdma::address& local) {
    std::vector<inherited_socket>& all = untaken();
    auto found = std::ranges::find_if(all, [&](const inherited_socket& each) {
        return each.local.port == local.port && each.local.host == local.host;
    });
    if (found == all.end()) {
        found = std::ranges::find_if(all, [&](const inherited_socket& each) {
            return each.local.port == local.port && (is_wildcard(local) || is_wildcard(each.local));
        });
    }
    if (found == all.end()) { return std::nullopt; }
    if (is_wildcard(found->local) && !is_wildcard(local)) {
        throw std::runtime_error{fmt::format(
            "the inherited socket for port {} listens everywhere, not just at {}; give both the same address",
            local.port, local.host)};
    }
    const int descriptor = found->descriptor;
    all.erase(found);
    return descriptor;
}

void require_all_inherited_taken() {
    if (untaken().empty()) { return; }
    throw std::runtime_error{
        fmt::format("nothing serves the inherited socket at {}; listen there too, or take it out of the socket unit",
                    to_string(untaken().front().local))};
}

}  // namespace tools
