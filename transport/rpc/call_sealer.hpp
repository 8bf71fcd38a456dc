#pragma once

#include "rpcrdma/src/rpc_message.hpp"

#include <rpcrdma/detail/call.hpp>

namespace rpcrdma::detail {

/// Kerberos's signatures are at most 49 bytes.
inline constexpr std::uint32_t max_verifier_bytes = 64;

/// What protects a requester's calls. Each transmission is sealed by itself, since the verifier signs its XID and a new
/// sequence number. It is used on the requester's loop.
class call_sealer {
public:
    /// One transmission, until its reply has come or it has been given up.
    class transmission {
    public:
        virtual ~transmission() = default;
        /// Verifies the reply, whose header has been taken off, and unwraps its results. Returns whether the call has
        /// not run, and is worth sending again in a new context.
        [[nodiscard]] virtual bool open(call_outcome& outcome) = 0;
    };

    /// The most that sealing adds to results. If it is not 0, no item is DDP-eligible.
    [[nodiscard]] virtual std::uint32_t wrapping_bytes() const noexcept = 0;
    /// Returns whether a call can be sealed now. If not, a later event has the requester send or refuse what waits.
    [[nodiscard]] virtual bool get_ready() noexcept = 0;
    /// Encodes the whole call.
    [[nodiscard]] virtual std::unique_ptr<transmission> seal(std::uint32_t xid, const call_target& target,
                                                             const xdr::buffer& arguments, xdr::encoder& out) = 0;

protected:
    ~call_sealer() = default;
};

}  // namespace rpcrdma::detail
