#pragma once

#include "transport/rdma/receive_queue.hpp"
#include "transport/rdma/sender.hpp"

namespace rpcrdma::detail {

/// The queues of one connection, which exist from the moment that its QP has been sized.
struct rdma_queues {
    rdma_queues(queue_pair& pair, const queue_plan& plan, const queue_sizes& granted, std::size_t max_pool_bytes,
                counters& counted)
        : qp{pair},
          counts{counted},
          memory{{.max_bytes = max_pool_bytes, .first_slab_bytes = 2 * sender::min_block_bytes}},
          receives{pair, plan, granted, max_pool_bytes, counted},
          ring{pair, plan.sizes.send_depth, counted},
          out{pair, ring, granted, memory, counted} {}
    rdma_queues(const rdma_queues&) = delete;
    rdma_queues& operator=(const rdma_queues&) = delete;

    queue_pair& qp;
    counters& counts;
    /// This pool serves no other connection, so the peer can see nothing in it but its own data.
    xdr::pool memory;
    receive_queue receives;
    send_ring ring;
    sender out;
};

}  // namespace rpcrdma::detail
