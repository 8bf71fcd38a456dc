#pragma once

#include "client/src/route_list.hpp"
#include "transport/net/tcp_socket.hpp"
#include "transport/provider/providers.hpp"
#include "transport/rpc/channel_context.hpp"
#include "transport/rpc/responder.hpp"

#include <rpcrdma/client_options.hpp>

namespace rpcrdma::detail {

/// One of a client's connections, which gets a new channel each time it reconnects. It connects only when asked to.
/// After an attempt that brought no reply it backs off, for twice as long each time.
class client_connection final : channel::observer {
public:
    class owner {
    public:
        virtual void on_connected() noexcept = 0;
        /// Reports that an attempt has failed, or that an open connection has closed.
        virtual void on_down(std::error_code cause, bool was_open) noexcept = 0;
        /// Whether a connection whose backoff has passed should try again.
        [[nodiscard]] virtual bool needs_connection() const noexcept = 0;
        [[nodiscard]] virtual bool has_verbs_connection() const noexcept = 0;

    protected:
        ~owner() = default;
    };

    /// What a client's connections have in common. It outlives them.
    struct common {
        owner& events;
        channel_context& context;
        const providers& devices;
        const client_options& options;
        requester& calls;
        const service_table& services;
        std::uint64_t& connections_made;
        std::error_code& last_failure;
        bool& has_logged_fallback;
    };

    /// `source` may be empty. Throws std::system_error if it is no address.
    client_connection(const common& shared, address server, const std::string& source);
    client_connection(const client_connection&) = delete;
    client_connection& operator=(const client_connection&) = delete;

    /// Connects, now or after its backoff, unless it has done so or is doing so.
    void demand() noexcept;
    /// Closes the connection, which never connects again.
    void close() noexcept;
    /// Closes it and notifies nobody, for a loop that will never run again.
    void discard() noexcept;

    /// Returns null unless the connection is open.
    [[nodiscard]] channel* open_channel() const noexcept { return stage_ == stage::open ? channel_.get() : nullptr; }
    [[nodiscard]] bool is_connecting() const noexcept { return stage_ == stage::connecting; }
    /// Adds the counters of the present channel, if there is one.
    void add_to(snapshot& seen) const;

private:
    enum class stage : std::uint8_t { idle, backing_off, connecting, open, closed };

    [[nodiscard]] counters counts() const noexcept;
    [[nodiscard]] duration with_jitter(duration backoff) const noexcept;
    void on_timer();
    void start_connecting() noexcept;
    void resolve();
    void on_addresses(result<std::vector<socket_address>> found) noexcept;
    void try_route() noexcept;
    void try_next_route(std::error_code failure) noexcept;
    void go_down(std::error_code cause, bool was_open, bool was_answered) noexcept;
    void on_open() override;
    void log_opening() const noexcept;
    void on_use() noexcept override;
    void on_closing(std::error_code cause) noexcept override;
    void on_closed(std::error_code cause) noexcept override;
    /// Returns zero if no NULL calls are needed.
    [[nodiscard]] std::chrono::milliseconds keep_alive_interval() const noexcept;
    void keep_alive();

    common shared_;
    address server_;
    tcp_origin origin_;
    std::vector<std::byte> preamble_;
    stage stage_ = stage::idle;
    duration backoff_{};
    time_point backoff_ends_;
    std::uint64_t times_opened_ = 0;
    std::uint64_t replies_at_last_check_ = 0;
    bool was_probe_blocked_ = false;
    /// A server that has had `verbs` and is silent is most likely restarting, and would be met on `iwarp` first.
    bool has_used_verbs_ = false;
    std::optional<route_list> routes_;
    /// This is replaced for each attempt, so that what belongs to an earlier one finds it gone.
    std::shared_ptr<client_connection*> attempt_;
    /// Times the backoff, and then the keep-alive.
    std::unique_ptr<timer> timer_;
    std::unique_ptr<channel> channel_;
    std::optional<responder> responder_;
};

}  // namespace rpcrdma::detail
