#pragma once

#include "client/src/client_connection.hpp"

#include <deque>
#include <list>

namespace rpcrdma::detail {

class gss_session;

/// A client on any loop: a requester, and the connections that it needs. It is owned by shared pointer, and used
/// only on its loop.
class client_core final : public std::enable_shared_from_this<client_core>, client_connection::owner {
public:
    /// Throws std::system_error for an option that is out of range.
    client_core(std::shared_ptr<loop> event_loop, providers devices, const std::vector<address>& servers,
                std::uint32_t program, std::uint32_t version, const client_options& options);

    [[nodiscard]] requester& calls() noexcept { return calls_; }
    void serve(std::uint32_t program, std::uint32_t version, request_handler handler);
    void serve_others(request_handler handler);
    /// These two run `on_done` in a later turn.
    void shut_down(std::function<void(std::error_code)> on_done);
    void connect(std::function<void(std::error_code)> on_done);
    /// The core stays alive until every call has completed, so its owner may let go at once, even from a completion.
    void close() noexcept;
    /// Destroys every completion without running it, for a loop that will never run again.
    void discard() noexcept;

    /// Returns the first open channel, or null.
    [[nodiscard]] channel* connection() const noexcept;
    [[nodiscard]] std::error_code last_failure() const noexcept { return last_failure_; }
    [[nodiscard]] xdr::bytes context_handle() const noexcept;
    [[nodiscard]] snapshot statistics() const;

private:
    struct waiter {
        std::function<void(std::error_code)> on_done;
        std::error_code outcome = {};
    };

    void on_connected() noexcept override;
    void on_down(std::error_code cause, bool was_open) noexcept override;
    [[nodiscard]] bool needs_connection() const noexcept override;
    [[nodiscard]] bool has_verbs_connection() const noexcept override;
    void demand() noexcept;
    void on_drained() noexcept;
    void complete_soon(std::list<waiter>& waiters, std::error_code outcome) noexcept;
    void run_ready_waiters();

    std::shared_ptr<loop> loop_;
    providers devices_;
    client_options options_;
    channel_context context_;
    std::uint64_t connections_made_ = 0;
    bool has_connected_ = false;
    bool has_logged_fallback_ = false;
    bool closed_ = false;
    bool discarded_ = false;
    std::error_code last_failure_;
    std::list<waiter> waiters_;
    std::list<waiter> shutdown_waiters_;
    std::list<waiter> ready_waiters_;
    task run_ready_{[this] { run_ready_waiters(); }};
    task drained_{[this] { on_drained(); }};
    std::shared_ptr<client_core> self_;  // Keeps the core alive from close() until the calls have completed.
    service_table services_;
    /// Under Kerberos the connections serve this, which has the session verify each callback for `services_`.
    service_table guarded_services_;
    std::shared_ptr<gss_session> session_;
    requester calls_;
    std::deque<client_connection> connections_;  // These follow calls_, whose memory they may be using.
};

}  // namespace rpcrdma::detail
