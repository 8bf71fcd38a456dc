#include "transport/rpcbind/port_holder.hpp"

#include "transport/provider/provider.hpp"
#include "transport/support/guard.hpp"

#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

namespace rpcrdma::detail {
namespace {

/// Returns the errno of binding a socket to `local`, or 0.
int try_to_bind(int type, const socket_address& local) {
    const int probe = ::socket(local.family(), type | SOCK_CLOEXEC, 0);
    if (probe < 0 && errno == EAFNOSUPPORT) { return EADDRNOTAVAIL; }
    if (probe < 0) { throw_shortage(errno); }
    const int on = 1;
    // A dead server's connections in TIME-WAIT do not count. On UDP the option would hide a live server.
    if (type == SOCK_STREAM) { ::setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on); }
    if (local.family() == AF_INET6) { ::setsockopt(probe, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on); }
    const int error = ::bind(probe, local.data(), local.size()) == 0 ? 0 : errno;
    ::close(probe);
    return error;
}

bool is_bound_to(int descriptor, int type, std::uint16_t port) noexcept {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    int its_type = 0;
    socklen_t type_size = sizeof its_type;
    if (::getsockname(descriptor, reinterpret_cast<sockaddr*>(&storage), &size) != 0 ||
        ::getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &its_type, &type_size) != 0) {
        return false;
    }
    return its_type == type && socket_address{reinterpret_cast<sockaddr*>(&storage)}.port() == port;
}

bool is_ours(int type, std::uint16_t port) {
    std::error_code without_proc;
    for (const auto& each : std::filesystem::directory_iterator{"/proc/self/fd", without_proc}) {
        const std::string name = each.path().filename();
        int descriptor = -1;
        std::from_chars(name.data(), name.data() + name.size(), descriptor);
        if (is_bound_to(descriptor, type, port)) { return true; }
    }
    return false;
}

bool uses_a_device() {
    std::error_code ignored;
    return std::ranges::any_of(std::filesystem::directory_iterator{"/proc/self/fd", ignored}, [&](const auto& each) {
        return std::filesystem::read_symlink(each.path(), ignored).filename() == "rdma_cm";
    });
}

/// InfiniBand and RoCE have ports of their own.
bool is_on_a_device(const socket_address& local) {
    const std::unique_ptr<provider> verbs = make_verbs_provider({});
    return verbs && verbs->listen(local).error() == errc::address_in_use;
}

}  // namespace

port_holder holder_of(std::string_view netid, const socket_address& local) {
    if (netid.ends_with('6')) { netid.remove_suffix(1); }
    if (netid != "tcp" && netid != "udp" && netid != "rdma") { return port_holder::unknown; }
    const int type = netid == "udp" ? SOCK_DGRAM : SOCK_STREAM;

    const int error = try_to_bind(type, local);
    if (error == 0 || error == EADDRNOTAVAIL) {
        return netid == "rdma" && is_on_a_device(local) ? port_holder::unknown : port_holder::nobody;
    }
    if (is_ours(type, local.port())) { return port_holder::this_process; }
    // The socket under siw is the kernel's, even if the listener is ours.
    if (netid == "rdma" && uses_a_device()) { return port_holder::unknown; }
    return port_holder::another;  // This includes a port that we may not bind, and so cannot test.
}

}  // namespace rpcrdma::detail
