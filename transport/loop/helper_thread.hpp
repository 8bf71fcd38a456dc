#pragma once

#include <functional>
#include <memory>

namespace rpcrdma::detail {

/// Runs blocking jobs for one loop, in order. The thread starts on demand, takes no signals, and ends when no job is
/// left. A job cannot be interrupted, so the destructor does not wait: it only stops deliveries and drops the rest.
class helper_thread {
public:
    using job = std::function<void()>;

    /// `deliver` runs on the helper thread, and never once the destructor has returned. If it throws, it is tried
    /// again.
    explicit helper_thread(std::function<void(const job&)> deliver);
    helper_thread(const helper_thread&) = delete;
    helper_thread& operator=(const helper_thread&) = delete;
    ~helper_thread();

    /// Runs `work`, then delivers `done`. An exception ends the work early. Throws `shortage` if no thread starts.
    void run(job work, job done);

private:
    struct state;

    std::shared_ptr<state> state_;
};

}  // namespace rpcrdma::detail
