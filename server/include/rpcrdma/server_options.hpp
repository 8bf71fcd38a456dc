#pragma once

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

#include <vector>

namespace rpcrdma {

inline constexpr std::uint32_t max_shared_receives = 1 << 20;

/// The limits of the reply cache.
/// When it is full, the host that holds most loses its oldest reply, so no host can push out another's equal share.
struct reply_cache_options {
    std::size_t max_replies = 65536;
    std::size_t max_bytes = 32 << 20;
    /// How long a reply is kept, from its call's arrival. A client that has restarted may use an XID again.
    std::chrono::seconds lifetime{300};
};

struct service_options {
    /// Procedures that must not run twice. A call to one that comes again from the same host and user, with the same
    /// XID and arguments, gets the reply of the first: on any connection or transport, and also while the first still
    /// runs. If that reply could not be kept, it gets SYSTEM_ERR. A call that was refused or dropped is forgotten.
    std::vector<std::uint32_t> cached_procedures = {};
};

struct server_options {
    /// Every accepted connection starts from these.
    connection_options connection = {};
    /// Further clients are rejected, but the host that has most connections gives one up to a host that has none.
    std::size_t max_connections = 4096;
    /// The Read chunks that one connection may be fetching at once. A larger call is fetched alone.
    std::size_t max_fetch_bytes = 16 << 20;
    /// The Read chunks of all connections together, from their fetch until their call is answered. Hosts share it as
    /// they do `max_held_bytes`, which covers those chunks too.
    std::size_t max_fetched_bytes = std::size_t{1} << 30;
    /// This is called on the connection's executor, once for each Read chunk of a call whose RPC header came inline.
    chunk_placer place_chunk = {};
    reply_cache_options reply_cache = {};
    /// This is called on the executor of each new connection, which is closed before any call if the answer is no.
    /// An exception from it counts as no.
    std::function<bool(const connection_info&)> admit = {};
    /// The memory that is held for all clients together: Receives, calls, reservations and replies that have not left.
    /// It is lowered to `max_pool_bytes`. Each host has a share, beyond which its calls wait.
    std::size_t max_held_bytes = std::size_t{1} << 30;
    /// request::reserve() waits while one connection has this much in reservations and in replies that have not left.
    std::size_t max_unsent_bytes = 16 << 20;
    /// On InfiniBand and RoCE, the connections of each executor and device take their calls from one shared receive
    /// queue (SRQ) of this many Receives. Zero gives each connection its own.
    std::uint32_t shared_receives = 0;
    /// Fills snapshot::latencies, for two readings of the clock in each call.
    bool measure_latency = false;
    /// This is asked about each connection that `admit` lets in. At `max_connections`, a guest gives way to any other.
    std::function<bool(const connection_info&)> is_guest = {};
    /// This works as `place_chunk` does, which is asked only if this returns nothing.
    chunk_scatterer scatter_chunk = {};
    /// This is asked, on the first executor, where each new `tcp` connection comes from. If the answer is yes, the
    /// connection may start with a header of PROXY protocol version 2, and the client that this names is then the
    /// remote address for every purpose. Such a host can claim to be anyone. A connection of its that sends nothing for
    /// `connect_timeout` is closed.
    std::function<bool(const address&)> is_proxy = {};
    /// With a level of Kerberos's, making the server reads the keytab, and throws std::system_error if it has no key.
    server_security security = {};
};

}  // namespace rpcrdma
