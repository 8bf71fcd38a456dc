#pragma once
/// The seam between RPC and one connection: whole messages in both directions. The requester and the responder see
/// nothing else, so they serve any transport. A channel lives on one loop.

#include "rpcrdma/src/chunk_encoder.hpp"
#include "rpcrdma/src/rpc_message.hpp"

#include <rpcrdma/connection_info.hpp>
#include <rpcrdma/detail/call.hpp>
#include <rpcrdma/statistics.hpp>

#include <boost/intrusive/slist.hpp>

#include <atomic>
#include <memory>

namespace rpcrdma::detail {

class incoming_call;
class mailbox;

/// What the calls in flight end with when their connection closes for that reason.
inline std::error_code ending_for(std::error_code cause) noexcept {
    return cause == errc::closed ? errc::closed : errc::connection_lost;
}

/// What fails like this may succeed once something else has ended.
inline bool is_shortage(std::error_code error) noexcept {
    return error == errc::memlock_exhausted || error == errc::pin_budget_exhausted || error == errc::out_of_memory ||
           error == errc::pool_exhausted || error == errc::registration_failed;
}

/// A requester's call. It and all that it refers to must live until the channel has ended it or it is abandoned.
struct outgoing_call {
    call_shape shape;
    /// The whole message if it lies in one piece and has no eligible item, and the most that its reply can hold.
    /// These two are all that send_short() needs.
    std::span<const std::byte> flat;
    std::uint64_t max_reply_bytes = 0;
    /// The channel's own record of it.
    void* transit = nullptr;
};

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

    /// Before the first call. Neither callback comes from inside a function below.
    virtual void attach(caller& user) noexcept = 0;
    [[nodiscard]] virtual bool has_room() const noexcept = 0;
    /// The calls that may be in flight now.
    [[nodiscard]] virtual std::uint32_t window() const noexcept = 0;
    [[nodiscard]] virtual std::size_t in_flight() const noexcept = 0;
    /// How many calls the peer has answered.
    [[nodiscard]] virtual std::uint64_t replies() const noexcept = 0;
    /// Counts a call that has to wait, by what this channel lacks.
    virtual void count_wait() noexcept = 0;
    /// For a call that waits. If abandoned calls go on holding every credit, the connection closes.
    virtual void recover_credits() noexcept {}
    /// Only when there is room. After an error the peer has not seen the call.
    [[nodiscard]] virtual std::error_code send(outgoing_call& call) noexcept = 0;
    /// A shortcut, at any time, for a small call whose reply fits inline. Returns false if it has done nothing.
    [[nodiscard]] virtual bool send_short(outgoing_call& /*call*/) noexcept { return false; }
    /// Takes back a call and its memory at once, which may cost the connection.
    virtual void abandon(outgoing_call& call) noexcept = 0;

protected:
    ~call_channel() = default;
};

/// Sees a reply on the thread that made it, even if its connection has gone.
class reply_observer {
public:
    virtual ~reply_observer() = default;
    virtual void on_answered(incoming_call& call) noexcept = 0;
    /// Whether the answer is also awaited on another connection, which is open.
    [[nodiscard]] virtual bool is_awaited() const noexcept = 0;
};

/// A call that has arrived whole. The channel makes it, and gets it back with the reply inside.
class incoming_call : public boost::intrusive::slist_base_hook<> {
public:
    explicit incoming_call(xdr::pool scratch) noexcept : reply{std::move(scratch), xdr::borrowed_memory::copy} {}
    virtual ~incoming_call() = default;

    /// The most that the reply's stream can hold.
    [[nodiscard]] virtual std::size_t max_reply_bytes() const noexcept = 0;
    [[nodiscard]] virtual std::size_t write_chunks() const noexcept { return 0; }
    [[nodiscard]] virtual std::optional<std::size_t> write_chunk_bytes(std::size_t /*index*/) const noexcept {
        return std::nullopt;
    }

    /// In place of whatever has been encoded.
    void encode_system_error(std::uint32_t xid) {
        reply.reset();
        encode_accepted(reply, xid, reply_verifier, accept_status::system_error);
    }
    /// Lets go of the call's memory, so that the object can serve the next.
    void clear() noexcept {
        message.clear();
        header.credential.body.reset();
        header.verifier.body.reset();
        reply_verifier.flavor = auth_flavor::none;
        reply_verifier.body.reset();
        reply.reset();
        if (dropped || encoding_error) [[unlikely]] { dropped = encoding_error = {}; }
    }

    /// The RPC call, and only its arguments once `header` has been taken off.
    xdr::message message;
    call_header header;
    opaque_auth reply_verifier;
    xdr::encoder reply;
    /// If set, there is no reply, and the connection closes for this reason.
    std::error_code dropped;
    /// Why the results became SYSTEM_ERR.
    std::error_code encoding_error;
    /// What request::is_abandoned() has found. Such a call never returns to its channel.
    std::atomic<bool> abandoned = false;
    std::unique_ptr<reply_observer> observer;
    /// Its way back to the channel.
    std::shared_ptr<mailbox> home;
};

/// The half that carries calls in and their replies out.
class reply_channel {
public:
    class callee {
    public:
        virtual void on_call(std::unique_ptr<incoming_call>&& call) = 0;

    protected:
        ~callee() = default;
    };

    /// From inside channel::observer::on_open().
    virtual void attach(callee& user) noexcept = 0;
    virtual void answer(std::unique_ptr<incoming_call>&& call) noexcept = 0;

    /// For a server that shuts down, now and then. Later calls are ignored, and each reply's arrival is followed.
    virtual void drain() noexcept = 0;
    /// Whether a reply may not have reached the peer's host. Once the channel has closed, whether one may be lost.
    [[nodiscard]] virtual bool is_sending() const noexcept = 0;
    /// Once all have arrived. Returns whether the peer has been asked to close, and is worth waiting for: closing a
    /// socket under a peer that still writes resets the connection, and it may then not read what it has.
    [[nodiscard]] virtual bool end_output() noexcept = 0;

protected:
    ~reply_channel() = default;
};

class channel {
public:
    class observer {
    public:
        virtual void on_open() = 0;
        /// Comes just before the calls end, so that their completions can learn why.
        virtual void on_closing(std::error_code /*cause*/) noexcept {}
        /// Comes once, opened or not, after every call has ended, and never from inside a function of the channel.
        /// The observer may destroy the channel here.
        virtual void on_closed(std::error_code cause) noexcept = 0;

    protected:
        ~observer() = default;
    };

    /// Stops the device and tells nobody.
    virtual ~channel() = default;

    /// These three from on_open() on.
    [[nodiscard]] virtual const connection_info& info() const noexcept = 0;
    [[nodiscard]] virtual call_channel& calls() noexcept = 0;
    [[nodiscard]] virtual reply_channel& replies() noexcept = 0;

    /// All but `calls` and `reconnects`, which its owner knows.
    [[nodiscard]] virtual const counters& tally() const noexcept = 0;

    /// Stops the device at once, and ends the calls at the end of the turn. Only the first cause counts.
    virtual void close(std::error_code cause) noexcept = 0;
};

/// What the channel has counted so far.
inline counters counts_of(const channel& counted) noexcept {
    counters counts = counted.tally();
    counts.calls = counts.inline_calls + counts.read_chunk_calls + counts.long_calls;
    return counts;
}

}  // namespace rpcrdma::detail
