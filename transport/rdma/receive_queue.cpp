#include "transport/rdma/receive_queue.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <bit>

namespace rpcrdma::detail {
namespace {

/// The pool lends one queue of buffers to be posted, and one to be kept by the application.
constexpr std::size_t max_queues_lent = 2;

}  // namespace

receive_queue::receive_queue(queue_pair& qp, const queue_plan& plan, std::uint32_t buffer_bytes,
                             std::size_t max_pool_bytes, counters& counts)
    : qp_{qp},
      counts_{counts},
      memory_{{.max_bytes = max_pool_bytes,
               .max_idle_bytes = std::size_t{plan.sizes.receive_depth} * buffer_bytes,
               .staggered = true}},
      buffer_bytes_{buffer_bytes},
      depth_{plan.sizes.receive_depth},
      batch_{plan.receive_batch} {
    // There is one slot more than the depth: that of the message being dealt with.
    free_.reserve(depth_ + 1);
    staged_.resize(depth_);
}

std::error_code receive_queue::flush() {
    if (staged_count_ == 0) { return {}; }
    ++counts_.receive_posts;
    return qp_.post_receives(std::span{staged_}.first(std::exchange(staged_count_, 0)));
}

xdr::bytes receive_queue::copy_out(const completion& done) {
    copies_out_ = too_many_kept();
    counts_.copied_bytes += done.length;
    return xdr::bytes::copy_of(slots_[done.id].buffer.span().first(done.length));
}

std::uint32_t receive_queue::refill_for(std::uint32_t messages) {
    const std::uint32_t all = expected_[0] + expected_[1];
    const std::error_code error = reserve(all + spare_receives);
    if (!error) { return messages; }
    shortage_ = error;
    const std::uint32_t missing = all - std::min(all, available_);
    return messages - std::min(messages, missing);
}

std::error_code receive_queue::refill(std::uint32_t count) {
    const std::uint32_t target = std::min(count + batch_ - 1, depth_);
    while (available_ + free_.size() < target) {
        slots_.emplace_back();
        free_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
    }
    for (; available_ < target; ++available_) {
        slot& next = slots_[free_.back()];
        if (!next.buffer.unique()) [[unlikely]] {
            if (const auto error = renew(next)) { return available_ >= count ? std::error_code{} : error; }
        }
        staged_[staged_count_++] = {free_.back(), {next.buffer.data(), buffer_bytes_, next.lkey}};
        free_.pop_back();
    }
    return {};
}

std::error_code receive_queue::renew(slot& spent) {
    const bool was_kept = !std::exchange(spent.buffer, {}).empty();
    copies_out_ = copies_out_ || (was_kept && too_many_kept());
    auto buffer = take_from(memory_, buffer_bytes_);
    if (!buffer) { return buffer.error(); }
    const auto lkey = qp_.register_local(*buffer, local_use::message);
    if (!lkey) { return lkey.error(); }
    spent = {std::move(*buffer), *lkey};
    return {};
}

bool receive_queue::too_many_kept() const noexcept {
    return memory_.lent_bytes() > max_queues_lent * depth_ * std::bit_ceil(buffer_bytes_);
}

}  // namespace rpcrdma::detail
