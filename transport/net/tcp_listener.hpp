#pragma once

#include "transport/loop/loop.hpp"
#include "transport/net/tcp_socket.hpp"

namespace rpcrdma::detail {

/// Takes connections from a listening socket for as long as it lives.
class tcp_listener {
public:
    explicit tcp_listener(tcp_socket listening) noexcept : socket_{std::move(listening)} {}

    [[nodiscard]] socket_address bound() const noexcept { return socket_.local(); }
    /// Neither callback destroys the listener. After trouble, such as a lack of descriptors, it pauses.
    void start(loop& event_loop, std::function<void(tcp_socket)> on_client,
               std::function<void(std::error_code)> on_trouble);

private:
    [[nodiscard]] std::error_code accept_some();

    tcp_socket socket_;
    /// The error of the last turn, kept so that a lasting error is reported only once.
    std::error_code trouble_;
    std::function<void(tcp_socket)> on_client_;
    std::unique_ptr<watch> watch_;
    std::unique_ptr<timer> pause_;
};

}  // namespace rpcrdma::detail
