#pragma once

#include "server/src/acceptor.hpp"
#include "transport/rdma/fetch_budget.hpp"
#include "transport/rpc/responder.hpp"

#include <rpcrdma/server_options.hpp>

#include <atomic>
#include <list>

namespace rpcrdma::detail {

/// What all loops of a server share.
struct server_state {
    explicit server_state(const server_options& chosen)
        : options{chosen},
          memory{{.max_bytes = chosen.connection.max_pool_bytes}},
          fetched{std::min(chosen.max_fetched_bytes, chosen.connection.max_pool_bytes / 2)} {}

    server_options options;
    xdr::pool memory;
    fetch_budget fetched;
    service_table services;
    std::atomic<std::size_t> connections = 0;
    std::atomic<std::uint64_t> connections_made = 0;
    std::size_t clients_dispatched = 0;  ///< Only the first loop uses this.
};

/// Holds one of the slots that max_connections allows, for as long as this lives.
class connection_slot {
public:
    explicit connection_slot(std::shared_ptr<server_state> server) noexcept
        : server_{std::move(server)}, granted_{server_->connections++ < server_->options.max_connections} {}
    connection_slot(const connection_slot&) = delete;
    connection_slot& operator=(const connection_slot&) = delete;
    ~connection_slot() { --server_->connections; }

    [[nodiscard]] bool granted() const noexcept { return granted_; }

private:
    std::shared_ptr<server_state> server_;
    bool granted_;
};

/// The listeners and connections of a server that live on one loop. It is owned by shared pointer. Its functions are
/// safe from any thread, and do their work on the loop.
class shard : public std::enable_shared_from_this<shard> {
public:
    shard(std::shared_ptr<loop> event_loop, std::shared_ptr<server_state> server);
    shard(const shard&) = delete;
    shard& operator=(const shard&) = delete;
    ~shard();

    [[nodiscard]] std::error_code listen(std::unique_ptr<acceptor> bound, acceptor::dispatcher dispatch);
    void adopt(acceptor::channel_factory make_channel);
    /// Stops listening, and closes each connection once its replies have arrived or `grace` has passed. Then `on_done`
    /// learns whether all had arrived. The caller has withdrawn the server's services.
    void drain(duration grace, std::function<void(bool)> on_done);
    void visit(std::function<void(const shard&)> work);
    /// Closes the listeners and connections. The owner may drop its reference at once.
    void close() noexcept;

    /// Adds the shard's counters. Unlike the other functions, this must be called on the loop.
    void add_to(snapshot& seen) const;

private:
    class connection;
    struct listening {
        std::unique_ptr<acceptor> socket;
        acceptor::dispatcher dispatch;
        std::unique_ptr<timer> retry;
        /// These two are set while `retry` is. The shard must then end on its loop.
        std::error_code failure = {};
        std::shared_ptr<shard> owner = {};
    };

    void start(listening& bound) noexcept;
    void prepare_close_wakeup();
    void close_drained();
    void close_all() noexcept;

    std::shared_ptr<loop> loop_;
    std::shared_ptr<server_state> server_;
    channel_context context_;
    /// Each loop has its own copy of the user's `place_chunk`, which may have state.
    fetch_options fetching_;
    std::list<listening> listeners_;
    std::list<connection> connections_;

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
