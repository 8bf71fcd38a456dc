#pragma once

#include "transport/loop/loop.hpp"

#include <functional>
#include <memory>

namespace conform {

/// An event loop that runs on the calling thread, and only while that waits for something.
class waiting_loop {
public:
    waiting_loop();
    ~waiting_loop();

    [[nodiscard]] rpcrdma::detail::loop& get() const noexcept;
    /// Runs the loop until the condition holds or the time has passed, and returns the condition.
    bool run_until(const std::function<bool()>& done, rpcrdma::detail::duration limit);

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace conform
