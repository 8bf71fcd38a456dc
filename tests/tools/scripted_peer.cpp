#include "tests/tools/scripted_peer.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <system_error>
#include <utility>

namespace rpcrdma::test {
namespace {

// DDP's control byte and RDMAP's, for a message of one segment (RFC 5041, section 4; RFC 5040, section 4.1).
constexpr std::uint32_t rdma_write = 0xc140;
constexpr std::uint32_t read_request = 0x4141;
constexpr std::uint32_t read_response = 0xc142;
constexpr std::uint32_t rdma_send = 0x4143;
/// The words before the payload, the one with the length and the control bytes included.
constexpr std::size_t tagged_words = 4;
constexpr std::size_t untagged_words = 5;
/// RFC 5531, section 11.
constexpr std::uint32_t last_fragment = 0x80000000;

int checked(int result, const char* what) {
    if (result < 0) { throw std::system_error{errno, std::system_category(), what}; }
    return result;
}

/// An accepted socket inherits these options from its listener.
int open_socket() {
    const int made = checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    const int on = 1;
    const timeval patience{60, 0};
    ::setsockopt(made, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    ::setsockopt(made, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return made;
}

int at(decltype(&::connect) operation, int socket, const char* host, std::uint16_t port) {
    const sockaddr_in where{AF_INET, htons(port), {::inet_addr(host)}, {}};
    return operation(socket, reinterpret_cast<const sockaddr*>(&where), sizeof where);
}

std::uint32_t bytes_in(const words& message) { return static_cast<std::uint32_t>(4 * message.size()); }

/// What follows the transport header of an RDMA_MSG that has no Read list and no Reply chunk.
words without_header(const words& message) {
    std::size_t next = 5;
    while (message.at(next) == 1) { next += 2 + 4 * std::size_t{message.at(next + 1)}; }
    return part(message, next + 2);
}

}  // namespace

scripted_peer::scripted_peer(const address& server, cut plan, const char* source) : scripted_peer{open_socket(), plan} {
    is_iwarp_ = server.scheme == transport::iwarp;
    const int on = 1;  // Or else thousands of connections would use up the ports.
    ::setsockopt(socket_, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
    checked(at(::bind, socket_, source, 0), "bind");
    if (at(::connect, socket_, "127.0.0.1", server.port) != 0) { throw ended{}; }
}

scripted_peer::~scripted_peer() {
    if (socket_ >= 0) { ::close(socket_); }
}

void scripted_peer::handshake() {
    if (!is_iwarp_) { return; }
    const words key = to_words(std::as_bytes(std::span{std::string_view{"MPA ID Req Frame"}}));
    // Peer-to-peer with a Write of no bytes, 4 Reads each way, and RFC 8797's record for 4 KiB.
    send_bytes(to_bytes(key + words{0x1002000c, 0x80048004, 0xf6ab0e18, 0x01000303}));
    static_cast<void>(receive_bytes(receive_bytes(20).back() & 0xffffU));
    send_fpdu(rdma_write, {0, 0, 0});
}

void scripted_peer::send_bytes(const blob& bytes) {
    const std::size_t count = std::min(bytes.size(), plan_.after_bytes - sent_bytes_);
    if (::send(socket_, bytes.data(), count, MSG_NOSIGNAL) < 0) { throw ended{}; }
    sent_bytes_ += count;
    if (sent_bytes_ == plan_.after_bytes) { depart(); }
}

void scripted_peer::send_message(const words& rpc, const words& last_opaque, std::uint32_t write_chunk_bytes) {
    const words head = last_opaque.empty() ? rpc : rpc + words{bytes_in(last_opaque)};
    if (!is_iwarp_) {
        const words second = last_opaque.empty() ? words{} : words{last_fragment | bytes_in(last_opaque)} + last_opaque;
        send_bytes(to_bytes(words{(second.empty() ? last_fragment : 0) | bytes_in(head)} + head + second));
        return;
    }
    read_chunk_ = last_opaque;
    words header{rpc[0], 1, 16, 0};
    if (!last_opaque.empty()) { header = header + words{1, bytes_in(head), 0x100, bytes_in(last_opaque), 0, 0}; }
    header.push_back(0);
    if (write_chunk_bytes > 0) { header = header + words{1, 1, 0x200, write_chunk_bytes, 0, 0}; }
    send_fpdu(rdma_send, words{0, 0, next_msn_++, 0} + header + words{0, 0} + head);
}

words scripted_peer::receive_message() {
    if (!is_iwarp_) { return receive_bytes(receive_bytes(4).front() & ~last_fragment); }
    words placed;
    while (true) {
        const words first = receive_bytes(4);
        const std::uint32_t ulpdu_bytes = first[0] >> 16U;
        const words fpdu = first + receive_bytes((ulpdu_bytes + 1) / 4 * 4);
        static_cast<void>(receive_bytes(4));  // The CRC's place.
        switch (first[0] & 0xffffU) {
        case rdma_send: return without_header(part(fpdu, untagged_words)) + placed;
        case rdma_write: placed = placed + part(fpdu, tagged_words); break;
        case read_request: send_fpdu(read_response, part(fpdu, untagged_words, 3) + read_chunk_); break;
        default: throw ended{};  // A Terminate.
        }
    }
}

words scripted_peer::call(const words& program_version_procedure, const words& arguments, const words& last_opaque,
                          std::uint32_t write_chunk_bytes) {
    static std::atomic<std::uint32_t> next_xid = 1;
    send_message(words{next_xid++, 0, 2} + program_version_procedure + words{0, 0, 0, 0} + arguments, last_opaque,
                 write_chunk_bytes);
    while (true) {
        const words message = receive_message();
        if (message.at(1) == 1) { return part(message, 5); }
        send_message({message[0], 1, 0, 0, 0, 0});
    }
}

words scripted_peer::receive_bytes(std::size_t count) const {
    blob bytes(count);
    for (std::span rest{bytes}; !rest.empty();) {
        const ssize_t got = ::recv(socket_, rest.data(), rest.size(), 0);
        if (got < 0 && errno == EINTR) { continue; }
        if (got < 0 && errno == EAGAIN) { throw std::runtime_error{"the other side neither answers nor closes"}; }
        if (got <= 0) { throw ended{}; }
        rest = rest.subspan(got);
    }
    return to_words(bytes);
}

/// The CRC is off, but keeps its place (RFC 5044, section 4.1).
void scripted_peer::send_fpdu(std::uint32_t control, const words& rest) {
    send_bytes(to_bytes(words{(2 + bytes_in(rest)) << 16U | control} + rest + words{0}));
}

void scripted_peer::depart() {
    if (plan_.how == departure::reset) {
        const linger at_once{1, 0};
        ::setsockopt(socket_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    } else if (plan_.how == departure::half_close) {
        ::shutdown(socket_, SHUT_WR);
        try {
            while (true) { static_cast<void>(receive_bytes(4)); }
        } catch (const ended&) {  // NOLINT(bugprone-empty-catch): this is the awaited end.
        }
    }
    ::close(std::exchange(socket_, -1));
    throw gone{};
}

scripted_listener::scripted_listener() : socket_{open_socket()} {
    checked(at(::bind, socket_, "127.0.0.1", 0), "bind");
    checked(::listen(socket_, SOMAXCONN), "listen");
}

scripted_listener::~scripted_listener() { ::close(socket_); }

address scripted_listener::bound() const {
    sockaddr_in local{};
    socklen_t size = sizeof local;
    checked(::getsockname(socket_, reinterpret_cast<sockaddr*>(&local), &size), "getsockname");
    return {transport::tcp, "127.0.0.1", ntohs(local.sin_port)};
}

scripted_peer scripted_listener::accept(cut plan) const {
    return {checked(::accept4(socket_, nullptr, nullptr, SOCK_CLOEXEC), "accept"), plan};
}

}  // namespace rpcrdma::test
