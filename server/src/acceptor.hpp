#pragma once

#include "server/src/server_state.hpp"
#include "transport/provider/providers.hpp"
#include "transport/rdma/role_options.hpp"
#include "transport/rpc/channel.hpp"
#include "transport/rpc/channel_context.hpp"

namespace rpcrdma::detail {

/// Accepts the clients of one transport at one address. Destroying it stops listening.
class acceptor {
public:
    /// Makes a client's channel, once, on whichever loop gets it. Destroying it before that refuses the client.
    using channel_factory =
        std::function<std::unique_ptr<channel>(channel_context&, const server_side&, channel::observer&)>;
    using dispatcher = std::function<void(const socket_address& client, channel_factory)>;

    virtual ~acceptor() = default;
    [[nodiscard]] virtual socket_address bound() const = 0;
    /// Starts accepting, as listener::start() does.
    virtual void start(loop& event_loop, dispatcher dispatch, std::function<void(std::error_code)> on_error) = 0;
};

/// Binds at once. `kind` is not `rdma`.
result<std::unique_ptr<acceptor>> open_acceptor(transport kind, const providers& devices, const socket_address& local,
                                                std::shared_ptr<const server_state> server);
/// Works likewise with a TCP socket that listens already.
result<std::unique_ptr<acceptor>> adopt_acceptor(transport kind, const providers& devices, int descriptor,
                                                 std::shared_ptr<const server_state> server);

}  // namespace rpcrdma::detail
