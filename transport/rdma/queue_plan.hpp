#pragma once
/// The sizes of a QP's send queue (SQ), its receive queue (RQ) and their completion queue (CQ).

#include "transport/provider/provider.hpp"
#include "transport/rdma/credits.hpp"

#include <optional>

namespace rpcrdma::detail {

struct queue_plan {
    std::uint32_t credits = 0;
    std::uint32_t reverse_credits = 0;
    std::uint32_t receive_batch = 0;
    queue_sizes sizes;
};

/// Plans for the credits wanted, or for as many as the device has room for. Returns nothing if that is none.
std::optional<queue_plan> plan_queues(const connection_options& wanted, const capabilities& device) noexcept;

/// Returns the inline size to ask for after the device has refused `refused`, which is not 0.
std::uint32_t smaller_inline_size(std::uint32_t refused) noexcept;

}  // namespace rpcrdma::detail
