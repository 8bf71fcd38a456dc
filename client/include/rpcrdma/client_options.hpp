#pragma once

#include <rpcrdma/auth.hpp>
#include <rpcrdma/options.hpp>

namespace rpcrdma {

struct client_options {
    connection_options connection = {};
    /// Of a call that names none.
    std::chrono::milliseconds call_timeout{60'000};
    opaque_auth credential = {};
    /// The calls that may be under way at once, those that wait for a credit included.
    std::size_t max_calls = 65536;
    /// Ends a Write chunk of odd length with a 4-byte segment, as Linux does, for servers that write the XDR pad.
    /// That segment is the one thing that stays open to the server between calls.
    bool write_pad = true;
    /// Uses several Read or Write chunks in a call, and both together with a position-zero or Reply chunk.
    /// RFC 8166 allows that, and it can save copies, but Linux's server gets these forms wrong.
    bool all_chunk_forms = false;
};

}  // namespace rpcrdma
