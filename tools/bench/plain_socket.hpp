#pragma once
/// Blocking sockets for the contenders that are not ours. Like ours, they use the system's congestion control.

#include "workload.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <memory>
#include <system_error>
#include <utility>

namespace bench {

inline void check(bool succeeded, const char* what) {
    if (!succeeded) { throw std::system_error{errno, std::system_category(), what}; }
}

class plain_socket {
public:
    /// Connects or, with port 0, announces a port. It then becomes its first client's socket, or goes on listening.
    plain_socket(const std::string& host, std::uint16_t port, bool takes_one_client = true) {
        addrinfo hints{};
        hints.ai_socktype = SOCK_STREAM;
        addrinfo* found = nullptr;
        if (::getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) {
            throw std::runtime_error{host + " has no address"};
        }
        const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{found, &::freeaddrinfo};
        descriptor_ = ::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const int on = 1;
        check(::setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "socket");
        if (port != 0) {
            check(::connect(descriptor_, found->ai_addr, found->ai_addrlen) == 0, "connect");
            return;
        }
        check(::bind(descriptor_, found->ai_addr, found->ai_addrlen) == 0 && ::listen(descriptor_, SOMAXCONN) == 0,
              "listen");
        sockaddr_in6 bound{};  // Both families keep the port in the same place.
        socklen_t size = sizeof bound;
        ::getsockname(descriptor_, reinterpret_cast<sockaddr*>(&bound), &size);
        announce(ntohs(bound.sin6_port));
        if (takes_one_client) { ::close(std::exchange(descriptor_, ::accept(descriptor_, nullptr, nullptr))); }
    }
    plain_socket(const plain_socket&) = delete;
    plain_socket& operator=(const plain_socket&) = delete;
    ~plain_socket() { ::close(descriptor_); }

    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }

private:
    int descriptor_ = -1;
};

}  // namespace bench
