#pragma once
/// The seam between RPC and one connection: whole messages in both directions. The requester and the responder see
/// nothing else, so they serve any transport. rdma/ and tcp/ implement it. A channel lives on one loop.

#include "transport/rpc/incoming_call.hpp"
#include "transport/rpc/outgoing_call.hpp"

#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/detail/call.hpp>
#include <rpcrdma/statistics.hpp>

namespace rpcrdma::detail {

/// Returns the error that the calls in flight end with when their connection closes for that reason.
inline std::error_code ending_for(std::error_code cause) noexcept {
    return cause == errc::closed ? errc::closed : errc::connection_lost;
}

/// Whether what failed like this may succeed once something else has ended.
inline bool is_shortage(std::error_code error) noexcept {
    return error == errc::memlock_exhausted || error == errc::pin_budget_exhausted || error == errc::out_of_memory ||
           error == errc::pool_exhausted || error == errc::registration_failed;
}

/// The half that carries calls out and their replies in.
class call_channel {
public:
    class caller {
    public:
        /// errc::closed_unsent says that the connection closed before the call had left.
        /// The peer can no longer reach the call's memory. Without an error, `outcome.results` is the whole RPC reply.
        virtual void on_ended(outgoing_call& call, call_outcome& outcome) noexcept = 0;
        /// A credit is free, although no call has ended.
        virtual void on_room() noexcept = 0;

    protected:
        ~caller() = default;
    };

    /// Call this before the first call. Neither callback comes from inside a function below.
    virtual void attach(caller& user) noexcept = 0;
    [[nodiscard]] virtual bool has_room() const noexcept = 0;
    /// The calls that may be in flight now.
    [[nodiscard]] virtual std::uint32_t window() const noexcept = 0;
    [[nodiscard]] virtual std::size_t in_flight() const noexcept = 0;
    /// How many calls the peer has answered.
    [[nodiscard]] virtual std::uint64_t replies() const noexcept = 0;
    /// Counts a call that has to wait, by what this channel lacks.
    virtual void count_wait() noexcept = 0;
    /// Call this while a call waits. If abandoned calls go on holding every credit, the connection closes.
    virtual void recover_credits() noexcept {}
    /// Needs has_room(). After an error the peer has not seen the call.
    [[nodiscard]] virtual std::error_code send(outgoing_call& call) noexcept = 0;
    /// Takes back a call and its memory at once, which may cost the connection.
    virtual void abandon(outgoing_call& call) noexcept = 0;

protected:
    ~call_channel() = default;
};

/// The half that carries calls in and their replies out.
class reply_channel {
public:
    class callee {
    public:
        virtual void on_call(std::unique_ptr<incoming_call>&& call) = 0;
        /// These two are for a chunk_arrival.
        [[nodiscard]] virtual std::uint64_t id() const noexcept { return 0; }
        [[nodiscard]] virtual void* user_data() const noexcept { return nullptr; }

    protected:
        ~callee() = default;
    };

    /// Call this from inside channel::observer::on_open().
    virtual void attach(callee& user) noexcept = 0;
    virtual void answer(std::unique_ptr<incoming_call>&& call) noexcept = 0;

    /// A server that shuts down calls this now and then. Later calls are ignored, and each reply's arrival is followed.
    virtual void drain() noexcept = 0;
    /// Whether a reply may not have reached the peer's host. Once the channel has closed, whether one may be lost.
    [[nodiscard]] virtual bool is_sending() const noexcept = 0;
    /// Call this once all replies have arrived. Returns whether the peer has been asked to close, and is worth waiting
    /// for: closing a socket under a peer that still writes resets the connection, and it may then not read what it
    /// has.
    [[nodiscard]] virtual bool end_output() noexcept = 0;

protected:
    ~reply_channel() = default;
};

class channel {
public:
    class observer {
    public:
        virtual void on_open() = 0;
        /// This is called about once a second while the channel is in use, and once more afterwards.
        virtual void on_use() noexcept {}
        /// This is called just before the calls end, so that their completions can learn why.
        virtual void on_closing(std::error_code /*cause*/) noexcept {}
        /// This is called once, opened or not, after every call has ended, and never from inside a function of the
        /// channel. The observer may destroy the channel here.
        virtual void on_closed(std::error_code cause) noexcept = 0;

    protected:
        ~observer() = default;
    };

    /// Stops the device and tells nobody.
    virtual ~channel() = default;

    /// These three are good from on_open() on.
    [[nodiscard]] virtual const connection_info& info() const noexcept = 0;
    [[nodiscard]] virtual call_channel& calls() noexcept = 0;
    [[nodiscard]] virtual reply_channel& replies() noexcept = 0;

    /// Returns every counter but `calls` and `reconnects`, which its owner knows.
    [[nodiscard]] virtual const counters& counts() const noexcept = 0;

    /// While we wait for the peer, returns a number that grows with whatever it does.
    [[nodiscard]] virtual std::optional<std::uint64_t> awaited_progress() const noexcept = 0;
    /// Whether the channel closes by itself when the peer's host has died. If not, only a call can tell.
    [[nodiscard]] virtual bool finds_dead_peer() const noexcept = 0;

    /// Stops the device at once, and ends the calls at the end of the turn. Only the first cause counts.
    virtual void close(std::error_code cause) noexcept = 0;
};

/// Returns what the channel has counted so far.
inline counters counts_of(const channel& counted) noexcept {
    counters counts = counted.counts();
    counts.calls = counts.inline_calls + counts.read_chunk_calls + counts.long_calls;
    return counts;
}

}  // namespace rpcrdma::detail
