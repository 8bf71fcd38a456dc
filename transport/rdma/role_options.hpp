#pragma once
/// What only a client's RDMA connections need, and what only a server's do.

#include <rpcrdma/request.hpp>

namespace rpcrdma::detail {

class fetch_budget;

/// How a client forms its chunks. These are the client_options of the same names.
struct chunk_options {
    bool write_pad = true;
    bool all_chunk_forms = false;
};

/// How a server fetches Read chunks. It outlives the connections of its loop.
struct fetch_options {
    /// The limit for one connection.
    std::size_t max_fetch_bytes;
    /// The limit for all of them.
    fetch_budget& budget;
    chunk_placer place_chunk;
};

}  // namespace rpcrdma::detail
