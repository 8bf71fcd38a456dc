#pragma once
/// What an RDMA connection is told by its client or server.

#include "transport/ledger/account.hpp"

#include <rpcrdma/request.hpp>

namespace rpcrdma::detail {

/// How a connection is made.
struct approach {
    transport kind;
    std::chrono::milliseconds timeout;
    /// See connection_info.
    std::error_code verbs_failure = {};
};

/// How a client forms its chunks. These are the client_options of the same names.
struct chunk_options {
    bool write_pad = true;
    bool all_chunk_forms = false;
};

/// How a server takes calls. These are the server_options of the same names, and outlive the connections of a loop.
struct serving_options {
    std::size_t max_fetch_bytes;
    std::uint32_t shared_receives;
    chunk_placer place_chunk;
    chunk_scatterer scatter_chunk = {};
    /// So many RPCSEC_GSS calls may pass one that waits for its Read chunks. A server that leaves them to others to
    /// verify does not know the sequence window, and keeps their order.
    std::uint32_t max_overtakers = 0;
};

/// What one connection of a server is given. A client's has neither.
struct server_side {
    const serving_options* options = nullptr;
    std::shared_ptr<account> charged = {};

    /// Whether the connection's grant is to follow its load.
    [[nodiscard]] bool is_one_of_many() const noexcept { return charged && !charged->is_one_of_few(); }
};

}  // namespace rpcrdma::detail
