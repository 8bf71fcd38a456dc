#pragma once

#include <rpcrdma/xdr/buffer.hpp>
#include <rpcrdma/xdr/message.hpp>
#include <rpcrdma/xdr/types.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace rpcrdma {

inline constexpr std::size_t max_eligible_results = 4;

/// How large the results of a call can be. The client must make room for them before it calls (RFC 8166,
/// section 4.3.3), and a reply that does not fit fails with errc::chunk_error.
struct reply_bound {
    /// The encoded results, less the data and pads of those counted below.
    std::uint32_t other_bytes = 0;
    /// The data of each DDP-eligible result, in order. Any further ones count as `other_bytes`.
    std::array<std::uint32_t, max_eligible_results> eligible_bytes = {};
};

/// A procedure's number and types, and what its caller has to know about its reply.
template <class Arguments = xdr::none, class Results = xdr::none>
struct procedure {
    using arguments_type = Arguments;
    using results_type = Results;

    std::uint32_t number = 0;
    /// The value of reply_bound::other_bytes. The default fits inline on every connection.
    std::uint32_t max_reply_bytes = 512;
    /// Replaces `max_reply_bytes` where the size depends on the arguments, as for a READ or a READDIR.
    reply_bound (*bound)(const Arguments&) = nullptr;
    /// Whether running it twice does no harm. If so, a call whose connection is lost is sent again, with the same XID.
    bool idempotent = false;
};

/// A procedure for callers with XDR code of their own: the arguments go as they are, and the results come undecoded.
using raw_procedure = procedure<xdr::buffer, xdr::message>;

}  // namespace rpcrdma
