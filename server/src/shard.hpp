#pragma once

#include "server/src/server_connection.hpp"
#include "server/src/stall_sweeper.hpp"
#include "transport/rpc/latency_table.hpp"

#include <list>

namespace rpcrdma::detail {

/// The listeners and connections of a server that live on one loop. It is owned by shared pointer. Its functions are
/// safe from any thread, and do their work on the loop.
class shard : public std::enable_shared_from_this<shard> {
public:
    shard(std::shared_ptr<loop> event_loop, std::shared_ptr<server_state> server, std::size_t index);
    shard(const shard&) = delete;
    shard& operator=(const shard&) = delete;
    ~shard();

    [[nodiscard]] std::error_code listen(std::unique_ptr<acceptor> bound, acceptor::dispatcher dispatch);
    void adopt(const socket_address& client, acceptor::channel_factory make_channel);
    /// Stops listening, and closes each connection once its replies have arrived or `grace` has passed. Then `on_done`
    /// learns whether all had arrived. The caller has withdrawn the server's services.
    void drain(duration grace, std::function<void(bool)> on_done);
    void visit(std::function<void(const shard&)> work);
    /// Closes the listeners and connections. The owner may drop its reference at once.
    void close() noexcept;

    /// Adds the shard's counters. Unlike the other functions, this must be called on the loop.
    void add_to(snapshot& seen) const;

private:
    struct listening {
        std::unique_ptr<acceptor> socket;
        acceptor::dispatcher dispatch;
        std::unique_ptr<timer> retry;
        /// These two are set while `retry` is. The shard must then end on its loop.
        std::error_code failure = {};
        std::shared_ptr<shard> owner = {};
    };

    void start(listening& bound) noexcept;
    void add_connection(const std::shared_ptr<arrival>& arrived);
    void displace(const std::weak_ptr<arrival>& whom);
    void prepare_close_wakeup();
    void close_drained();
    void close_all() noexcept;

    std::shared_ptr<loop> loop_;
    std::shared_ptr<server_state> server_;
    std::unique_ptr<latency_table> latencies_;
    channel_context context_;
    /// Each loop has its own copy of the user's `place_chunk`, which may have state.
    serving_options serving_;
    std::list<listening> listeners_;
    std::list<server_connection> connections_;
    std::optional<stall_sweeper> sweeper_;

    time_point drain_ends_;
    std::function<void(bool)> on_drained_;
    /// Whether a connection was lost during the drain, with replies that it owed.
    bool replies_cut_ = false;
    std::unique_ptr<timer> drain_timer_;

    std::mutex closing_mutex_;
    /// Closes the shard when there is no memory for a post. It is null while the shard has nothing on its loop.
    std::unique_ptr<wakeup> close_wakeup_;
    /// Keeps the shard alive until its connections have ended.
    std::shared_ptr<shard> self_;
    task release_;
};

}  // namespace rpcrdma::detail
