#pragma once

#include <rpcrdma/options.hpp>
#include <rpcrdma/request.hpp>

namespace rpcrdma {

struct server_options {
    /// Every accepted connection starts from these.
    connection_options connection = {};
    /// Further clients are rejected.
    std::size_t max_connections = 4096;
    /// The Read chunks that one connection may be fetching at once. A larger call is fetched alone.
    std::size_t max_fetch_bytes = 16 << 20;
    /// Asked on the connection's executor, for each Read chunk of a call whose RPC header came inline.
    chunk_placer place_chunk = {};
};

}  // namespace rpcrdma
