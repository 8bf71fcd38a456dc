#include "transport/net/socket_address.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

namespace rpcrdma::detail {
namespace {

template <class Family>
Family read_as(const sockaddr_storage& storage) noexcept {
    Family typed;
    std::memcpy(&typed, &storage, sizeof typed);
    return typed;
}

socklen_t size_of_family(int family) noexcept {
    if (family == AF_INET) { return sizeof(sockaddr_in); }
    return family == AF_INET6 ? sizeof(sockaddr_in6) : 0;
}

std::vector<socket_address> look_up(const std::string& host, std::uint16_t port, int flags) {
    addrinfo hints{};
    hints.ai_flags = flags;
    hints.ai_socktype = SOCK_STREAM;
    addrinfo* first = nullptr;
    errno = 0;
    if (const int status = ::getaddrinfo(host.c_str(), nullptr, &hints, &first); status != 0) {
        if (status == EAI_MEMORY) { throw std::bad_alloc{}; }
        // A resolver that cannot open its files may report the name as unknown.
        if (errno == EMFILE || errno == ENFILE) { throw_shortage(errno); }
        return {};
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, &::freeaddrinfo};

    std::vector<socket_address> found;
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
        const socket_address candidate{entry->ai_addr};
        if (candidate.size() != 0) { found.push_back(candidate.with_port(port)); }
    }
    return found;
}

}  // namespace

socket_address::socket_address(const sockaddr* from) noexcept {
    std::memcpy(&storage_, from, size_of_family(from->sa_family));
}

std::optional<socket_address> socket_address::numeric(const std::string& host, std::uint16_t port) {
    const auto found = look_up(host, port, AI_NUMERICHOST);
    return found.empty() ? std::nullopt : std::optional{found.front()};
}

result<std::vector<socket_address>> socket_address::resolve(const std::string& host, std::uint16_t port) noexcept try {
    // glibc's resolver aborts if memory runs out while it reads nsswitch.conf, so a shortage had better show here.
    constexpr std::size_t resolver_bytes = std::size_t{1} << 20U;
    ::operator delete(::operator new(resolver_bytes));
    auto found = look_up(host, port, 0);
    if (found.empty()) { return errc::host_not_found; }
    return found;
} catch (...) { return caught_error(); }

socklen_t socket_address::size() const noexcept { return size_of_family(family()); }

// Both families keep the port in the same place.
static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));

std::uint16_t socket_address::port() const noexcept { return ntohs(read_as<sockaddr_in>(storage_).sin_port); }

socket_address socket_address::with_port(std::uint16_t port) const noexcept {
    auto front = read_as<sockaddr_in>(storage_);
    front.sin_port = htons(port);
    socket_address changed = *this;
    std::memcpy(&changed.storage_, &front, sizeof front);
    return changed;
}

bool socket_address::is_wildcard() const noexcept {
    if (family() == AF_INET) { return read_as<sockaddr_in>(storage_).sin_addr.s_addr == htonl(INADDR_ANY); }
    const auto six = read_as<sockaddr_in6>(storage_);
    return IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr);
}

bool socket_address::is_loopback() const noexcept {
    if (family() == AF_INET) {
        return ntohl(read_as<sockaddr_in>(storage_).sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    }
    const auto six = read_as<sockaddr_in6>(storage_);
    const std::uint8_t first_of_four = six.sin6_addr.s6_addr[sizeof(in6_addr) - sizeof(in_addr)];
    return IN6_IS_ADDR_LOOPBACK(&six.sin6_addr) ||
           (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr) && first_of_four == IN_LOOPBACKNET);
}

std::string socket_address::host() const {
    std::array<char, NI_MAXHOST> text{};
    const auto six = read_as<sockaddr_in6>(storage_);
    if (family() == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&six.sin6_addr)) {
        ::inet_ntop(AF_INET, &six.sin6_addr.s6_addr[sizeof(in6_addr) - sizeof(in_addr)], text.data(), text.size());
    } else {
        ::getnameinfo(data(), size(), text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
    }
    return text.data();
}

std::error_code socket_error(int error_number) noexcept {
    switch (error_number) {
    case EADDRINUSE: return errc::address_in_use;
    case EADDRNOTAVAIL: return errc::address_not_local;
    case EACCES: return errc::port_needs_privilege;
    case ECONNREFUSED: return errc::connection_refused;
    case ENETUNREACH:
    case EHOSTUNREACH: return errc::no_route;
    case ETIMEDOUT: return errc::connect_timed_out;
    default: return errno_error(error_number);
    }
}

}  // namespace rpcrdma::detail
