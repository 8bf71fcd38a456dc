#pragma once

#include "transport/rdma/receive_queue.hpp"
#include "transport/rdma/sender.hpp"
#include "transport/rpc/channel_context.hpp"

namespace rpcrdma::detail {

/// The queues of one connection, which exist from the moment that its QP has been sized.
struct rdma_queues {
    rdma_queues(queue_pair& pair, const queue_plan& plan, const queue_sizes& granted, const connection_options& options,
                counters& counted)
        : qp{pair},
          counts{counted},
          memory{make_pool(options, {.first_slab_bytes = 2 * sender::min_block_bytes})},
          receives{pair, plan, granted, options.max_pool_bytes, counted},
          ring{pair, granted.send_depth, counted},
          out{pair, ring, granted, memory, counted} {
        if (pair.caps().registration.keeps_rights) { open_memory = make_pool(options); }
    }
    rdma_queues(const rdma_queues&) = delete;
    rdma_queues& operator=(const rdma_queues&) = delete;

    queue_pair& qp;
    counters& counts;
    /// This pool serves no other connection, so the peer can see nothing in it but its own data.
    xdr::pool memory;
    /// With registration::pooled, the pool for chunks, which stays open to the peer.
    std::optional<xdr::pool> open_memory;
    receive_queue receives;
    send_ring ring;
    sender out;
};

}  // namespace rpcrdma::detail
