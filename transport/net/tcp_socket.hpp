#pragma once

#include "transport/net/socket_address.hpp"

#include <rpcrdma/result.hpp>

#include <sys/uio.h>

#include <chrono>
#include <span>
#include <utility>

namespace rpcrdma::detail {

/// The next bytes of a pipe, which has them all.
struct pipe_run {
    /// These pages and a header fill one socket buffer, which has 17 fragments. Where TCP paces, as with BBR, a splice
    /// that fills more runs at half the rate.
    static constexpr std::uint32_t best_bytes = 15 * 4096;

    int pipe = -1;
    std::size_t bytes = 0;
};

/// Where a connection comes from, if that is not left to the kernel.
struct tcp_origin {
    bool is_reserved_port = false;
    /// If it is empty, the route chooses. Its port is not used.
    socket_address source = {};
    /// The source is another host's, as a transparent proxy's is.
    bool is_foreign = false;
    std::optional<std::uint8_t> traffic_class = {};
};

/// A TCP socket that never blocks, delays a write or raises SIGPIPE.
class tcp_socket {
public:
    tcp_socket() noexcept = default;
    tcp_socket(tcp_socket&& other) noexcept
        : descriptor_{std::exchange(other.descriptor_, -1)}, accepted_from_{other.accepted_from_} {}
    tcp_socket& operator=(tcp_socket other) noexcept {
        std::swap(descriptor_, other.descriptor_);
        accepted_from_ = other.accepted_from_;
        return *this;
    }
    ~tcp_socket();

    /// Starts connecting. The socket becomes writable when connect_error() has the answer.
    static result<tcp_socket> connect(const socket_address& server, const tcp_origin& from = {}) noexcept;
    /// Takes a duplicate of a TCP socket that listens already. Fails with errc::not_a_listener.
    static result<tcp_socket> adopt_listener(int descriptor) noexcept;
    /// The IPv6 wildcard takes IPv4 too.
    static result<tcp_socket> listen(const socket_address& local) noexcept;
    /// Returns a socket that is not open if no client is waiting.
    [[nodiscard]] result<tcp_socket> accept() const noexcept;

    [[nodiscard]] bool is_open() const noexcept { return descriptor_ >= 0; }
    [[nodiscard]] int descriptor() const noexcept { return descriptor_; }
    [[nodiscard]] std::error_code connect_error() const noexcept;
    [[nodiscard]] socket_address local() const noexcept;
    /// Returns an empty address until a connect has succeeded. An accepted socket keeps it even after its peer has
    /// gone.
    [[nodiscard]] socket_address remote() const noexcept;
    /// Names the client for which a proxy has connected.
    void set_remote(const socket_address& client) noexcept { accepted_from_ = client; }
    [[nodiscard]] std::uint32_t segment_bytes() const noexcept;

    /// Reads and writes return 0 if they would block, and errc::peer_closed once the peer has closed or reset the
    /// connection.
    [[nodiscard]] result<std::size_t> read(std::span<iovec> into) const noexcept;
    /// Returns the next byte, if it has come, and leaves it unread.
    [[nodiscard]] result<std::optional<std::byte>> peek() const noexcept;
    /// With `ends_segment`, later bytes start a TCP segment of their own.
    [[nodiscard]] result<std::size_t> write(std::span<iovec> from, bool ends_segment = false) const noexcept;
    /// Writes `first`, which may be empty, and then splices `piped` behind it.
    [[nodiscard]] result<std::size_t> write(std::span<iovec> first, const pipe_run& piped) const noexcept;
    [[nodiscard]] result<std::size_t> read(std::span<std::byte> into) const noexcept;
    [[nodiscard]] result<std::size_t> write(std::span<const std::byte> from) const noexcept;
    void end_output() const noexcept;
    /// Returns whether the peer's host has yet to acknowledge something that was written. A reset does not change that.
    [[nodiscard]] bool has_unacknowledged() const noexcept;
    /// Returns whether the connection has been reset or has timed out.
    [[nodiscard]] bool is_broken() const noexcept;
    /// Has the kernel probe a silent peer, and fail the connection with errc::peer_dead once nothing has been
    /// acknowledged for `limit`, or for two seconds if that is longer.
    void find_dead_peer(std::chrono::milliseconds limit) const noexcept;
    /// Returns why a broken socket is so.
    [[nodiscard]] std::error_code failure() const noexcept;
    /// Marks the packets from now on. A listener's clients inherit it.
    void set_traffic_class(std::optional<std::uint8_t> traffic_class) const noexcept;
    /// Makes the socket count as readable only with `count` bytes, or at the end of the stream.
    void wait_for_bytes(int count) const noexcept;

private:
    explicit tcp_socket(int descriptor) noexcept : descriptor_{descriptor} {}
    static result<tcp_socket> open(int family) noexcept;
    static result<tcp_socket> open(int family, const tcp_origin& from) noexcept;
    [[nodiscard]] std::error_code start_connecting(const socket_address& server,
                                                   const socket_address& local) const noexcept;
    void set(int level, int option, int value) const noexcept;

    int descriptor_ = -1;
    socket_address accepted_from_;
};

}  // namespace rpcrdma::detail
