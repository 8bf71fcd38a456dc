#include "tcp_call.hpp"

#include "transport/net/tcp_socket.hpp"

#include <poll.h>

namespace conform::rpcsec {
namespace {

using clock = std::chrono::steady_clock;

std::error_code wait_for(const detail::tcp_socket& socket, short events, clock::time_point deadline) {
    constexpr std::chrono::milliseconds longest_poll = std::chrono::minutes{1};
    while (clock::now() < deadline) {
        const auto left = std::min(std::chrono::ceil<std::chrono::milliseconds>(deadline - clock::now()), longest_poll);
        pollfd watched{socket.descriptor(), events, 0};
        if (::poll(&watched, 1, static_cast<int>(std::max<std::int64_t>(left.count(), 0))) > 0) { return {}; }
    }
    return std::make_error_code(std::errc::timed_out);
}

}  // namespace

rpcrdma::result<words> call_over_tcp(const target& server, std::uint16_t port, const words& call) {
    constexpr std::uint32_t last_fragment = 0x80000000;
    const clock::time_point deadline = clock::now() + server.timeout;
    const auto socket = detail::tcp_socket::connect(server.address.with_port(port), {.source = server.source});
    if (!socket) { return socket.error(); }
    if (const std::error_code error = wait_for(*socket, POLLOUT, deadline)) { return error; }
    if (const std::error_code error = socket->connect_error()) { return error; }

    // A new socket has room for all of it.
    const blob record = to_bytes(words{last_fragment | static_cast<std::uint32_t>(4 * call.size())} + call);
    if (const auto written = socket->write(std::span{record}); !written) { return written.error(); }

    blob start(12);
    for (std::span<std::byte> rest{start}; !rest.empty();) {
        if (const std::error_code error = wait_for(*socket, POLLIN, deadline)) { return error; }
        const auto count = socket->read(rest);
        if (!count) { return count.error(); }
        rest = rest.subspan(*count);
    }
    return part(to_words(start), 1);
}

}  // namespace conform::rpcsec
