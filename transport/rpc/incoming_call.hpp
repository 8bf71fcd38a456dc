#pragma once

#include "rpcrdma/src/rpc_message.hpp"
#include "transport/ledger/account.hpp"
#include "transport/rpc/delivery_notice.hpp"

#include <rpcrdma/error.hpp>
#include <rpcrdma/security.hpp>

#include <boost/intrusive/slist.hpp>

#include <atomic>
#include <memory>

namespace rpcrdma::detail {

class incoming_call;

/// Sees a reply on the thread that made it, even if its connection has gone. The reply cache is one.
class reply_observer {
public:
    virtual ~reply_observer() = default;
    virtual void on_answered(incoming_call& call) noexcept = 0;
    /// Whether the answer is also awaited on another connection, which is open.
    [[nodiscard]] virtual bool is_awaited() const noexcept = 0;
};

/// What an authenticator has learnt of a call, and its part in the reply. Handlers and the reply cache see only bare
/// replies.
class reply_sealer {
public:
    virtual ~reply_sealer() = default;
    [[nodiscard]] virtual security level() const noexcept = 0;
    [[nodiscard]] virtual const principal& caller() const noexcept = 0;
    /// The most that seal() adds.
    [[nodiscard]] virtual std::size_t overhead() const noexcept = 0;
    /// Signs and wraps the reply, on the thread that made it. It may throw, or fail the reply's encoder.
    virtual void seal(incoming_call& call) = 0;
};

/// A call that has arrived whole. The channel makes it, a `request` owns it while the handler works, and the channel
/// gets it back with the reply inside.
class incoming_call : public boost::intrusive::slist_base_hook<> {
public:
    explicit incoming_call(xdr::pool scratch) noexcept : reply{std::move(scratch), xdr::borrowed_memory::copy} {}
    virtual ~incoming_call() = default;

    /// The most that the reply's XDR stream can hold.
    [[nodiscard]] virtual std::size_t max_reply_bytes() const noexcept = 0;
    [[nodiscard]] virtual std::size_t write_chunks() const noexcept { return 0; }
    [[nodiscard]] virtual std::optional<std::size_t> write_chunk_bytes(std::size_t /*index*/) const noexcept {
        return std::nullopt;
    }

    /// Whether the whole RPC reply can go back to this call.
    [[nodiscard]] virtual bool has_room_for(const xdr::buffer& /*whole_reply*/) const { return true; }

    /// Tells the call's notice, if it has one, why its results will not arrive.
    void note_failure(std::error_code cause) const noexcept {
        if (notice) { notice->settle(cause); }
    }
    /// Replaces whatever has been encoded.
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
        notice.reset();
        if (dropped || encoding_error) [[unlikely]] { dropped = encoding_error = {}; }
        if (held_bytes() > 0) [[unlikely]] {
            for_arguments = {};
            for_results = {};
        }
    }
    [[nodiscard]] std::size_t held_bytes() const noexcept { return for_arguments.bytes() + for_results.bytes(); }

    /// What the call holds in the ledger. These come first, so that they end after the memory has gone back.
    charge for_arguments;
    charge for_results;
    /// The RPC call, and only its arguments once `header` has been taken off.
    xdr::message message;
    call_header header;
    opaque_auth reply_verifier;
    xdr::encoder reply;
    /// If this is set there is no reply, and the connection closes for this reason, unless that is
    /// errc::call_discarded.
    std::error_code dropped;
    /// Why the results became SYSTEM_ERR.
    std::error_code encoding_error;
    /// What request::is_abandoned() has found. Such a call never returns to its channel.
    std::atomic<bool> abandoned = false;
    /// See request::arrived_by().
    time_point arrived_by;
    /// When its handler got it. It is zero if the call's latency is not measured.
    time_point started;
    std::unique_ptr<reply_observer> observer;
    std::unique_ptr<reply_sealer> sealer;
    std::unique_ptr<delivery_notice> notice;
    /// The callee's own way back to the channel. The channel never looks at it, and keeps it for the next call.
    std::shared_ptr<void> reply_to;
};

}  // namespace rpcrdma::detail
