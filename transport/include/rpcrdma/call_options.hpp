#pragma once

#include <rpcrdma/auth.hpp>
#include <rpcrdma/procedure.hpp>

#include <chrono>
#include <optional>
#include <span>
#include <type_traits>

namespace rpcrdma {

/// Overrides a client's settings for one call. What the members point to is read when the call starts.
struct call_options {
    /// The timeout counts from the start of the call, so it covers connecting and waiting for a credit.
    std::optional<std::chrono::milliseconds> timeout = {};
    /// Buffers for the DDP-eligible results, in order. Each that is not empty receives its result, and bounds it. It
    /// belongs to the library until the call completes, and what it then holds beyond the result is unspecified.
    std::span<const xdr::bytes> into = {};
    /// Replaces the procedure's reply bound.
    std::optional<reply_bound> bound = {};
    /// Whether DDP-eligible items may travel in chunks of their own. RPCSEC_GSS integrity and privacy forbid it
    /// (RFC 8166, section 8.2.2.3).
    bool placement = true;
    std::optional<std::uint32_t> xid = {};
    std::optional<std::uint32_t> program = {};
    std::optional<std::uint32_t> version = {};
    const opaque_auth* credential = nullptr;
    const opaque_auth* verifier = nullptr;
    /// Replaces the procedure's `idempotent`, as for a server that is known to have a reply cache.
    std::optional<bool> resend = {};
};

// g++ 12 destroys the members of a braced temporary twice inside a co_await expression.
static_assert(std::is_trivially_destructible_v<call_options>);

}  // namespace rpcrdma
