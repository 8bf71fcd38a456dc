#pragma once

#include "server/src/c_server.hpp"
#include "server/src/svc_thread.hpp"
#include "transport/c_api/tirpc.hpp"

#include <deque>
#include <variant>

namespace rpcrdma::detail::c {

/// The server behind an SVCXPRT. Its own thread takes connections and calls, and queues them for the thread of
/// svc_run(), which calls all of these functions. Credits and the ledger bound the queue.
class svc_engine {
public:
    /// A call, or the id of a connection that has closed.
    using event = std::variant<request, std::uint64_t>;

    /// Throws std::system_error.
    explicit svc_engine(const rpcrdma_options* options);
    svc_engine(const svc_engine&) = delete;
    svc_engine& operator=(const svc_engine&) = delete;
    ~svc_engine();

    [[nodiscard]] rpcrdma_server& server() noexcept { return *server_; }
    [[nodiscard]] svc_thread& thread() noexcept { return *thread_; }
    [[nodiscard]] const rpcrdma_options& options() const noexcept { return options_; }

    /// Returns a stream socket that is readable while there are events, and while the thread waits to be run.
    [[nodiscard]] int descriptor() const noexcept { return bell_[0]; }
    /// Runs the thread, and returns the next event, if there is one.
    [[nodiscard]] std::optional<event> take();
    [[nodiscard]] bool has_events() noexcept;
    /// Asks for an event when that connection has closed.
    void follow(const peer& client);

private:
    void on_call(request call);
    void drop_abandoned();
    [[nodiscard]] bool must_run_once(const request& call) const;
    void add(event next);
    void ring() const noexcept;

    rpcrdma_options options_;
    std::array<int, 2> bell_{-1, -1};
    std::mutex mutex_;
    std::deque<event> events_;
    bool is_ringing_ = true;
    std::unique_ptr<rpcrdma_loop> loop_ = std::make_unique<rpcrdma_loop>();
    std::unique_ptr<rpcrdma_server> server_;
    std::optional<svc_thread> thread_;
};

}  // namespace rpcrdma::detail::c
