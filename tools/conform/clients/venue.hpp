#pragma once

#include "transport/provider/provider.hpp"

namespace conform::clients {

using duration = rpcrdma::detail::duration;
using condition = std::function<bool()>;

/// Where a client is examined: the loop, the device, and how long things may take.
struct venue {
    /// Calls that are ready and have credits all come within this time.
    [[nodiscard]] duration silence() const noexcept { return timeout / 100; }
    /// A client that is going to react to something has done so within this time.
    [[nodiscard]] duration grace() const noexcept { return timeout / 20; }
    /// A client that has not reacted by then never will. It is short of the timeout, so that the client's own does not
    /// end the call first.
    [[nodiscard]] duration stall() const noexcept { return timeout / 2; }
    /// A client that has not called for this long has gone. Linux may wait 5 or 10 seconds before it connects again.
    [[nodiscard]] duration patience() const noexcept { return 3 * timeout; }

    rpcrdma::detail::loop& event_loop;
    rpcrdma::detail::provider& device;
    /// Runs the loop until the condition holds or the time has passed, and returns the condition.
    std::function<bool(const condition&, duration)> run_until;
    /// For the device to finish a Send, Read or Write.
    duration timeout = std::chrono::seconds{10};
};

}  // namespace conform::clients
