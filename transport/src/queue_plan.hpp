#pragma once

#include "transport/src/provider.hpp"

#include <optional>

namespace rpcrdma::detail {

/// Receives beyond the credits. Linux frees the credit of a call that it abandons, and uses it again at once.
inline constexpr std::uint32_t spare_receives = 4;

struct queue_plan {
    std::uint32_t credits = 0;
    std::uint32_t reverse_credits = 0;
    std::uint32_t receive_batch = 0;
    queue_sizes sizes;
};

/// The queues for the credits wanted, or for as many as the device has room for. Empty if that is none.
std::optional<queue_plan> plan_queues(const connection_options& wanted, const abilities& device) noexcept;

/// The inline size to ask for after the device has refused `refused`, which is not 0.
std::uint32_t smaller_inline_size(std::uint32_t refused) noexcept;

}  // namespace rpcrdma::detail
