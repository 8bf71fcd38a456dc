#pragma once

#include "transport/loop/loop.hpp"
#include "transport/net/tcp_socket.hpp"

#include <rpcrdma/server_options.hpp>

#include <list>

namespace rpcrdma::detail {

/// Takes the PROXY header off each connection from a host that may send one. It comes before all else, so that limits,
/// shares and `admit` see the true client.
class proxy_greeter {
public:
    /// Beyond this, the connection that has waited longest is closed.
    static constexpr std::size_t max_waiting = 1024;

    /// `options` must outlive it. `on_client` gets each socket, with its client as remote().
    proxy_greeter(loop& event_loop, const server_options& options, std::function<void(tcp_socket)> on_client)
        : loop_{event_loop}, options_{options}, on_client_{std::move(on_client)} {}

    void add(tcp_socket client);

private:
    struct greeting {
        tcp_socket socket;
        std::vector<std::byte> header = {};
        std::unique_ptr<watch> watching = {};
        std::unique_ptr<timer> deadline = {};
    };
    /// A header is `done` once it is off the stream, or there is none.
    enum class progress : std::uint8_t { partial, done };
    using place = std::list<greeting>::iterator;

    void advance(place at, bool is_late) noexcept;
    [[nodiscard]] static result<progress> read_header(greeting& from);

    loop& loop_;
    const server_options& options_;
    std::function<void(tcp_socket)> on_client_;
    std::list<greeting> waiting_;
};

}  // namespace rpcrdma::detail
