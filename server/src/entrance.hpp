#pragma once

#include "transport/src/channel.hpp"
#include "transport/src/channel_context.hpp"
#include "transport/src/providers.hpp"

namespace rpcrdma::detail {

/// An address at which clients of one transport arrive. Destroying it stops listening.
class entrance {
public:
    /// Makes a client's channel, once, on whichever loop gets it. Destroying it before that refuses the client.
    using visitor = std::function<std::unique_ptr<channel>(channel_context&, channel::observer&)>;
    using dealer = std::function<void(visitor)>;

    virtual ~entrance() = default;
    [[nodiscard]] virtual socket_address bound() const = 0;
    /// As listener::start().
    virtual void start(loop& home, dealer deal, std::function<void(std::error_code)> on_trouble) = 0;
};

/// Binds at once. `kind` is not `rdma`.
result<std::unique_ptr<entrance>> open_entrance(transport kind, const providers& devices, const socket_address& local);

}  // namespace rpcrdma::detail
