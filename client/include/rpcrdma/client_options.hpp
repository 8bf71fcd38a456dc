#pragma once

#include <rpcrdma/address.hpp>
#include <rpcrdma/auth.hpp>
#include <rpcrdma/options.hpp>
#include <rpcrdma/security.hpp>
#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma {

inline constexpr std::uint32_t max_client_connections = 256;

/// How a proxy tells a server on `tcp` whose calls it passes on. The hosts are written as numbers.
struct forwarding {
    address client = {};
    /// Where that client has connected.
    address listener = {};
    /// Starts each connection with a header of PROXY protocol version 2. See server_options::is_proxy.
    bool proxy_protocol = false;
    /// Connects from the client's own address. It needs CAP_NET_ADMIN, and a route by which the replies come back.
    bool transparent = false;
};

struct client_options {
    connection_options connection = {};
    /// The timeout of a call that sets none of its own.
    std::chrono::milliseconds call_timeout{60'000};
    opaque_auth credential = {};
    /// The calls that may be under way at once, those that wait for a credit included.
    std::size_t max_calls = 65536;
    /// Ends a Write chunk of odd length with a 4-byte segment, as Linux does, for servers that write the XDR pad.
    /// That segment is the one thing that stays registered for the server between calls.
    bool write_pad = true;
    /// Uses several Read or Write chunks in a call, and both together with a position-zero or Reply chunk.
    /// RFC 8166 allows that, and it can save copies, but Linux's server gets these forms wrong.
    bool all_chunk_forms = false;
    /// The number of connections, as Linux's `nconnect`. Each of the server's addresses gets at least one.
    /// Each call takes the least loaded.
    std::uint32_t connections = 1;
    /// How many connections one call may be lost with, so that a call that breaks each does not do so for ever.
    std::uint32_t max_sends = 8;
    /// A connection that has had a reply is made again at once. After any other attempt the wait doubles, and is
    /// spread at random within these limits, so that the clients of one server do not all come back together.
    std::chrono::milliseconds min_reconnect_delay{20};
    std::chrono::milliseconds max_reconnect_delay{3000};
    /// A connection that has had no reply for this long gets a NULL call, and is closed unless that is answered in
    /// as long again; if no credit is free for the call, another reply must come by then. With zero, only a server
    /// whose host has died is noticed: see `stall_timeout`.
    std::chrono::milliseconds keep_alive{0};
    /// On `tcp`, connects from a port below 1024, as NFS servers ask by default. It needs CAP_NET_BIND_SERVICE.
    bool reserved_port = false;
    /// Runs on the client's executor with the reason why a connection was lost or could not be made, before the next
    /// attempt. It may close or destroy the client. An exception from it is logged.
    std::function<void(std::error_code)> on_disconnect = {};
    /// The pool for calls and replies, for clients that are to share one. Otherwise the client makes its own.
    std::optional<xdr::pool> memory = {};
    /// With this, every address of the server must be a `tcp` one.
    std::optional<forwarding> on_behalf_of = {};
    /// This host's addresses to connect from, written as numbers. Each gets at least one connection. The connections
    /// go through these and the server's addresses in step, so two lists of one length pair off into rails.
    std::vector<std::string> sources = {};
    /// With a level of Kerberos's, `credential` must stay AUTH_NONE.
    client_security security = {};
};

}  // namespace rpcrdma
