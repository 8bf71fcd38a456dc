#include "transport/rdma/queue_plan.hpp"

#include <algorithm>
#include <bit>

namespace rpcrdma::detail {
namespace {

/// A call usually takes a Send, and a Write, a Read or a bind. More work than that waits in the send ring.
constexpr std::uint32_t requests_per_credit = 2;
constexpr std::uint32_t spare_requests = 8;
constexpr std::uint32_t max_send_depth = 1024;
constexpr std::uint32_t batches_per_window = 4;

/// Cards round a queue up to a power of two, and lock all of it. The spare requests are not worth doubling a long one.
constexpr std::uint32_t send_depth_for(std::uint32_t credits) noexcept {
    const std::uint32_t usual = credits * requests_per_credit;
    return std::min({usual + spare_requests, std::max(std::bit_ceil(usual), 8 * spare_requests), max_send_depth});
}

queue_plan plan_for(std::uint32_t credits, const connection_options& wanted, std::uint32_t max_depth) noexcept {
    const std::uint32_t quarter = std::max(credits / batches_per_window, 1U);
    queue_plan plan{.credits = credits,
                    .reverse_credits = std::min(wanted.reverse_credits, quarter),
                    .receive_batch = wanted.receive_batch > 0 ? std::min(wanted.receive_batch, credits) : quarter,
                    .sizes = {}};
    queue_sizes& sizes = plan.sizes;
    sizes.receive_depth = credits + plan.reverse_credits + spare_receives + plan.receive_batch - 1;
    sizes.send_depth = std::min(send_depth_for(credits), max_depth);
    // A flush completes unsignaled requests too.
    sizes.completion_depth = sizes.send_depth + sizes.receive_depth;
    sizes.gather_depth = max_gather_depth;
    return plan;
}

}  // namespace

std::optional<queue_plan> plan_queues(const connection_options& wanted, const capabilities& device) noexcept {
    for (std::uint32_t credits = wanted.credits; credits > 0; --credits) {
        const queue_plan plan = plan_for(credits, wanted, device.max_queue_depth);
        if (plan.sizes.receive_depth <= device.max_queue_depth &&
            plan.sizes.completion_depth <= device.max_completions) {
            return plan;
        }
    }
    return std::nullopt;
}

std::uint32_t smaller_inline_size(std::uint32_t refused) noexcept {
    // Devices have limits such as 48, 80 and 96, and a NULL call is 68 bytes, so the last steps are small.
    constexpr std::uint32_t fine_below = 128;
    constexpr std::uint32_t fine_step = 16;
    return refused > fine_below ? std::max(refused / 2, fine_below) : (refused - 1) / fine_step * fine_step;
}

}  // namespace rpcrdma::detail
