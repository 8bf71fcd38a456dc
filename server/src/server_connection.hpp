#pragma once

#include "server/src/acceptor.hpp"
#include "server/src/server_state.hpp"
#include "transport/rpc/responder.hpp"

#include <list>

namespace rpcrdma::detail {

class server_connection;

/// A client from the moment that it is accepted. Any thread may hold it.
struct arrival {
    std::shared_ptr<server_state> server;
    acceptor::channel_factory make_channel;
    std::optional<connection_table::slot> slot = {};
    /// Only the client's loop touches these two. `connection` is null before it gets there, and after it has closed.
    server_connection* connection = nullptr;
    bool is_displaced = false;
};

/// One client of a server: admits it, gives its channel a responder, and ends it. It lives on one loop.
class server_connection final : channel::observer {
public:
    /// `on_end` destroys the connection, and learns whether it owed replies.
    server_connection(channel_context& context, const serving_options& serving, std::shared_ptr<arrival> arrived,
                      std::function<void(server_connection&, bool owed_replies)> on_end);
    server_connection(const server_connection&) = delete;
    server_connection& operator=(const server_connection&) = delete;
    ~server_connection() { arrived_->connection = nullptr; }

    void close(std::error_code cause = errc::closed) noexcept { channel_->close(cause); }
    [[nodiscard]] bool owes_replies() const noexcept { return responder_ && !closes_at_ && responder_->owes_replies(); }
    /// A server that shuts down calls this now and then.
    void close_if_drained(time_point now) noexcept;
    /// Returns whether we have waited for the peer ever since this was last called, with memory held for it.
    [[nodiscard]] bool check_for_stall() noexcept;
    void add_to(snapshot& seen) const;

    /// Its place in its owner's list.
    std::list<server_connection>::iterator position;

private:
    [[nodiscard]] bool ask(const std::function<bool(const connection_info&)>& question, const char* name,
                           bool after_exception) const noexcept;
    void log_ending(std::error_code cause) const noexcept;
    void on_open() override;
    void on_use() noexcept override;
    void on_closed(std::error_code cause) noexcept override;

    channel_context& context_;
    std::shared_ptr<arrival> arrived_;
    std::function<void(server_connection&, bool)> on_end_;
    std::shared_ptr<account> account_;
    std::unique_ptr<channel> channel_;
    std::optional<responder> responder_;
    std::optional<std::uint64_t> progress_at_last_check_;
    bool owed_at_last_check_ = true;
    /// This is set once the client has all its replies.
    std::optional<time_point> closes_at_;
};

/// Logs that a client has found no slot.
void log_rejection(const server_state& server, const std::string& host) noexcept;

}  // namespace rpcrdma::detail
