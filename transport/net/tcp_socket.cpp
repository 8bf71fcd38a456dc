#include "transport/net/tcp_socket.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

namespace rpcrdma::detail {
namespace {

constexpr int open_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

std::error_code stream_error(int error_number) noexcept {
    switch (error_number) {
    case ECONNRESET:
    case EPIPE: return errc::peer_closed;
    // When the time is up, the kernel gives the last complaint of a router in place of ETIMEDOUT.
    case ETIMEDOUT:
    case EHOSTUNREACH:
    case ENETUNREACH: return errc::peer_dead;
    default: return errno_error(error_number);
    }
}

result<std::size_t> outcome(ssize_t moved) noexcept {
    if (moved >= 0) { return static_cast<std::size_t>(moved); }
    if (errno == EAGAIN || errno == EINTR) { return std::size_t{0}; }
    return stream_error(errno);
}

msghdr message_of(std::span<iovec> vectors) noexcept {
    msghdr message{};
    message.msg_iov = vectors.data();
    message.msg_iovlen = vectors.size();
    return message;
}

// With one buffer, send() and recv() spare the kernel copying in a header and a list.
result<std::size_t> send_vectors(int socket, std::span<iovec> from, int flags) noexcept {
    const msghdr message = message_of(from);
    return outcome(from.size() == 1 ? ::send(socket, from[0].iov_base, from[0].iov_len, flags | MSG_NOSIGNAL)
                                    : ::sendmsg(socket, &message, flags | MSG_NOSIGNAL));
}

/// splice() has no MSG_NOSIGNAL, so SIGPIPE is blocked around it. One that stops short may have raised it.
result<std::size_t> splice_quietly(const pipe_run& from, int socket) noexcept {
    sigset_t broken_pipe;
    sigset_t before;
    ::sigemptyset(&broken_pipe);
    ::sigaddset(&broken_pipe, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    const result<std::size_t> moved =
        outcome(::splice(from.pipe, nullptr, socket, nullptr, from.bytes, SPLICE_F_NONBLOCK));
    if (!moved || *moved < from.bytes) {
        const timespec at_once{};
        ::sigtimedwait(&broken_pipe, nullptr, &at_once);
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return moved;
}

socket_address address_by(int (*query)(int, sockaddr*, socklen_t*), int descriptor) noexcept {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* address = reinterpret_cast<sockaddr*>(&storage);
    return query(descriptor, address, &size) == 0 ? socket_address{address} : socket_address{};
}

int option_of(int descriptor, int level, int option) noexcept {
    int value = 0;
    socklen_t size = sizeof value;
    ::getsockopt(descriptor, level, option, &value, &size);
    return value;
}

}  // namespace

tcp_socket::~tcp_socket() {
    if (is_open()) { ::close(descriptor_); }
}

result<tcp_socket> tcp_socket::open(int family) noexcept {
    tcp_socket opened{::socket(family, SOCK_STREAM | open_flags, 0)};
    if (!opened.is_open()) { return socket_error(errno); }
    opened.set(IPPROTO_TCP, TCP_NODELAY, 1);
    return opened;
}

result<tcp_socket> tcp_socket::open(int family, const tcp_origin& from) noexcept {
    if (from.source.size() > 0 && from.source.family() != family) {
        return from.is_foreign ? errc::transparency_refused : errc::bad_source;
    }
    auto opened = open(family);
    if (!opened) { return opened; }
    opened->set_traffic_class(from.traffic_class);
    if (from.is_reserved_port) { opened->set(SOL_SOCKET, SO_REUSEADDR, 1); }
    // The option is one flag of the socket's, for both families.
    const int on = 1;
    if (from.is_foreign && ::setsockopt(opened->descriptor_, IPPROTO_IP, IP_TRANSPARENT, &on, sizeof on) != 0) {
        return errc::transparency_refused;
    }
    return opened;
}

std::error_code tcp_socket::start_connecting(const socket_address& server, const socket_address& local) const noexcept {
    if (local.size() > 0 && ::bind(descriptor_, local.data(), local.size()) != 0) {
        return errno == EADDRNOTAVAIL ? errc::bad_source : socket_error(errno);
    }
    if (::connect(descriptor_, server.data(), server.size()) == 0 || errno == EINPROGRESS) { return {}; }
    if (errno == EADDRNOTAVAIL && local.port() != 0) { return errc::address_in_use; }
    // Here these speak of the way to the server, not of an address to listen on.
    return errno == EADDRNOTAVAIL || errno == EACCES || errno == EINVAL ? errc::no_route : socket_error(errno);
}

result<tcp_socket> tcp_socket::connect(const socket_address& server, const tcp_origin& from) noexcept {
    // The range that Linux's client uses, which spares the ports of well-known services.
    const int highest = from.is_reserved_port ? 1023 : 0;
    const int lowest = from.is_reserved_port ? 665 : 0;
    sockaddr_storage anywhere{};
    if (from.is_reserved_port) { anywhere.ss_family = static_cast<sa_family_t>(server.family()); }
    const socket_address host =
        from.source.size() > 0 ? from.source : socket_address{reinterpret_cast<const sockaddr*>(&anywhere)};
    for (int port = highest; port >= lowest; --port) {
        auto opened = open(server.family(), from);
        if (!opened) { return opened; }
        const std::error_code error =
            opened->start_connecting(server, host.with_port(static_cast<std::uint16_t>(port)));
        if (!error) { return opened; }
        if (!from.is_reserved_port || error != errc::address_in_use) { return error; }
    }
    return errc::no_reserved_port;
}

result<tcp_socket> tcp_socket::adopt_listener(int descriptor) noexcept {
    if (option_of(descriptor, SOL_SOCKET, SO_ACCEPTCONN) == 0 ||
        option_of(descriptor, SOL_SOCKET, SO_PROTOCOL) != IPPROTO_TCP) {
        return errc::not_a_listener;
    }
    tcp_socket own{::fcntl(descriptor, F_DUPFD_CLOEXEC, 0)};
    if (!own.is_open() || ::fcntl(own.descriptor_, F_SETFL, O_NONBLOCK) != 0) { return errno_error(errno); }
    return own;
}

result<tcp_socket> tcp_socket::listen(const socket_address& local) noexcept {
    auto opened = open(local.family());
    if (!opened) { return opened; }
    opened->set(SOL_SOCKET, SO_REUSEADDR, 1);
    if (local.family() == AF_INET6) { opened->set(IPPROTO_IPV6, IPV6_V6ONLY, 0); }
    if (::bind(opened->descriptor_, local.data(), local.size()) != 0 || ::listen(opened->descriptor_, SOMAXCONN) != 0) {
        return socket_error(errno);
    }
    return opened;
}

result<tcp_socket> tcp_socket::accept() const noexcept {
    sockaddr_storage storage{};
    socklen_t size = sizeof storage;
    auto* from = reinterpret_cast<sockaddr*>(&storage);
    tcp_socket accepted{::accept4(descriptor_, from, &size, open_flags)};
    accepted.accepted_from_ = socket_address{from};
    // A client that had connected before we inherited the listener would not get the option from that.
    if (accepted.is_open()) { accepted.set(IPPROTO_TCP, TCP_NODELAY, 1); }
    if (accepted.is_open() || errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) { return accepted; }
    return errno_error(errno);
}

std::error_code tcp_socket::connect_error() const noexcept {
    const int error = option_of(descriptor_, SOL_SOCKET, SO_ERROR);
    return error == 0 ? std::error_code{} : socket_error(error);
}

socket_address tcp_socket::local() const noexcept { return address_by(::getsockname, descriptor_); }

socket_address tcp_socket::remote() const noexcept {
    // getpeername() fails once the peer has reset the connection.
    return accepted_from_.size() != 0 ? accepted_from_ : address_by(::getpeername, descriptor_);
}

std::uint32_t tcp_socket::segment_bytes() const noexcept {
    return static_cast<std::uint32_t>(option_of(descriptor_, IPPROTO_TCP, TCP_MAXSEG));
}

result<std::size_t> tcp_socket::read(std::span<iovec> into) const noexcept {
    msghdr message = message_of(into);
    const ssize_t moved = into.size() == 1 ? ::recv(descriptor_, into[0].iov_base, into[0].iov_len, 0)
                                           : ::recvmsg(descriptor_, &message, 0);
    return moved == 0 ? errc::peer_closed : outcome(moved);
}

result<std::optional<std::byte>> tcp_socket::peek() const noexcept {
    std::byte next{};
    const ssize_t seen = ::recv(descriptor_, &next, 1, MSG_PEEK);
    const result<std::size_t> got = seen == 0 ? errc::peer_closed : outcome(seen);
    if (!got) { return got.error(); }
    return *got > 0 ? std::optional{next} : std::nullopt;
}

result<std::size_t> tcp_socket::write(std::span<iovec> from, bool ends_segment) const noexcept {
    return send_vectors(descriptor_, from, ends_segment ? MSG_EOR : 0);
}

result<std::size_t> tcp_socket::write(std::span<iovec> first, const pipe_run& piped) const noexcept {
    std::size_t first_bytes = 0;
    for (const iovec& each : first) { first_bytes += each.iov_len; }
    if (first_bytes > 0) {
        const result<std::size_t> sent = send_vectors(descriptor_, first, MSG_MORE);
        if (!sent || *sent < first_bytes) { return sent; }
    }
    const result<std::size_t> spliced = splice_quietly(piped, descriptor_);
    if (!spliced) { return spliced; }
    return first_bytes + *spliced;
}

result<std::size_t> tcp_socket::read(std::span<std::byte> into) const noexcept {
    iovec whole{into.data(), into.size()};
    return read(std::span{&whole, 1});
}

result<std::size_t> tcp_socket::write(std::span<const std::byte> from) const noexcept {
    iovec whole{const_cast<std::byte*>(from.data()), from.size()};
    return write(std::span{&whole, 1});
}

void tcp_socket::end_output() const noexcept { ::shutdown(descriptor_, SHUT_WR); }

bool tcp_socket::has_unacknowledged() const noexcept {
    int bytes = 0;
    return ::ioctl(descriptor_, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

bool tcp_socket::is_broken() const noexcept { return address_by(::getpeername, descriptor_).size() == 0; }

void tcp_socket::find_dead_peer(std::chrono::milliseconds limit) const noexcept {
    using namespace std::chrono_literals;
    const auto within_range = std::clamp<std::chrono::milliseconds>(limit, 2s, 24h * 24);
    const auto seconds = [](std::chrono::milliseconds span) {
        return static_cast<int>(std::clamp<std::chrono::milliseconds>(span, 1s, 9h) / 1s);
    };
    set(IPPROTO_TCP, TCP_KEEPIDLE, seconds(within_range / 2));
    set(IPPROTO_TCP, TCP_KEEPINTVL, seconds(within_range / 8));
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, static_cast<int>(within_range.count()));
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::error_code tcp_socket::failure() const noexcept {
    const int error = option_of(descriptor_, SOL_SOCKET, SO_ERROR);
    return error == 0 ? errc::peer_closed : stream_error(error);
}

void tcp_socket::set_traffic_class(std::optional<std::uint8_t> traffic_class) const noexcept {
    if (!traffic_class) { return; }
    // An IPv6 socket may have IPv4 peers, and an IPv4 one refuses the second.
    set(IPPROTO_IP, IP_TOS, *traffic_class);
    set(IPPROTO_IPV6, IPV6_TCLASS, *traffic_class);
}

void tcp_socket::wait_for_bytes(int count) const noexcept { set(SOL_SOCKET, SO_RCVLOWAT, count); }

void tcp_socket::set(int level, int option, int value) const noexcept {
    ::setsockopt(descriptor_, level, option, &value, sizeof value);
}

}  // namespace rpcrdma::detail
