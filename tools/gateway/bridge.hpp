#pragma once

#include "outage.hpp"
#include "reply_cache.hpp"
#include "settings.hpp"

#include <rpcrdma/client.hpp>

#include <boost/asio/steady_timer.hpp>

#include <atomic>
#include <deque>

namespace gateway {

/// What all bridges share, on whichever thread they are.
struct shared_state {
    settings chosen;
    reply_cache replies{{}};
    outage server_down = {};
    /// Counts the bridges that have outlived their clients.
    std::atomic<std::size_t> lingering = 0;
    /// If so, one READ reply has had no attributes, and no later one may have them.
    std::atomic<bool> server_lacks_getattr = false;
};

/// One client's connection, and the TCP connection to the server that goes with it. Calls cross it in both directions.
/// Owned by shared pointer, and used on the executor of that connection.
class bridge : public std::enable_shared_from_this<bridge> {
public:
    /// The server's replies land in `memory`.
    bridge(const boost::asio::any_io_executor& executor, rpcrdma::peer client, const xdr::pool& memory,
           shared_state& shared);
    bridge(const bridge&) = delete;
    bridge& operator=(const bridge&) = delete;
    ~bridge();

    void forward(rpcrdma::request call);
    /// Call this when the client has gone. The client will send its calls again, so the bridge stays for the replies to
    /// those that must not run twice, but no longer than `stall_timeout`.
    void linger() noexcept;
    /// Closes both connections.
    void close() noexcept;

private:
    /// A client's call that is with the server, or waits for another call with its XID.
    struct crossing {
        rpcrdma::request call;
        binding rules;
        xdr::buffer arguments;
        /// Set if the reply cache awaits the call's outcome.
        std::optional<call_key> key = {};
    };

    [[nodiscard]] bool is_new(crossing& next);
    void on_server_lost(std::error_code cause) noexcept;
    void send(std::uint32_t xid);
    void on_reply(std::uint32_t xid, outcome ended);
    void fetch_attributes(std::uint32_t xid, outcome read);
    void on_attributes(std::uint32_t xid, outcome read, const outcome& getattr);
    void finish(std::uint32_t xid, const outcome& ended);
    void complete(crossing& done, const outcome& ended) noexcept;
    [[nodiscard]] bool has_cached_calls() const noexcept;
    template <class Step>
    [[nodiscard]] auto completion(Step step);

    void forward_callback(rpcrdma::request call);
    void resume_callbacks();
    void warn(std::string_view what, std::error_code cause) const noexcept;

    shared_state& shared_;
    rpcrdma::peer client_;
    /// By XID. A client may use one again before it is answered (RFC 5531, section 9), but only the first call of each
    /// is with the server.
    std::multimap<std::uint32_t, crossing> crossings_;
    /// Linux's client posts Receives only when a reply of its own comes, so callbacks cannot go on without one.
    std::uint32_t callbacks_since_reply_ = 0;
    std::deque<rpcrdma::request> held_callbacks_;
    bool lingers_ = false;
    /// The server's connection has gone, and the client's is about to be closed.
    bool has_lost_server_ = false;
    /// Ends the lingering, or the pause before that closing.
    boost::asio::steady_timer timer_;
    rpcrdma::client server_;
};

}  // namespace gateway
