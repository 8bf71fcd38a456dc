#include "transport/src/receive_queue.hpp"

#include "transport/src/guard.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <bit>

namespace rpcrdma::detail {
namespace {

/// One queue of buffers that are posted, and one of buffers that are kept.
constexpr std::size_t max_queues_lent = 2;

}  // namespace

receive_queue::receive_queue(queue_pair& device, const queue_plan& plan, std::uint32_t buffer_bytes,
                             std::size_t max_pool_bytes, counters& tally)
    : device_{device},
      tally_{tally},
      memory_{{.max_bytes = max_pool_bytes,
               .max_idle_bytes = std::size_t{plan.sizes.receive_depth} * buffer_bytes,
               .staggered = true}},
      buffer_bytes_{buffer_bytes},
      depth_{plan.sizes.receive_depth},
      batch_{plan.receive_batch} {
    // One more than the depth: that of the message being dealt with.
    free_.reserve(depth_ + 1);
    staged_.resize(depth_);
}

std::error_code receive_queue::flush() {
    if (staged_count_ == 0) { return {}; }
    ++tally_.receive_posts;
    return device_.post_receives(std::span{staged_}.first(std::exchange(staged_count_, 0)));
}

xdr::bytes receive_queue::copy_out(const completion& done) {
    copies_out_ = too_many_kept();
    tally_.copied_bytes += done.length;
    return xdr::bytes::copy_of(slots_[done.id].buffer.span().first(done.length));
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
        staged_[staged_count_++] = {free_.back(), {next.buffer.data(), buffer_bytes_, next.key}};
        free_.pop_back();
    }
    return {};
}

std::error_code receive_queue::renew(slot& spent) {
    const bool was_kept = !std::exchange(spent.buffer, {}).empty();
    copies_out_ = copies_out_ || (was_kept && too_many_kept());
    auto buffer = take_from(memory_, buffer_bytes_);
    if (!buffer) { return buffer.error(); }
    const auto key = device_.pin(*buffer, local_use::message);
    if (!key) { return key.error(); }
    spent = {std::move(*buffer), *key};
    return {};
}

bool receive_queue::too_many_kept() const noexcept {
    return memory_.lent_bytes() > max_queues_lent * depth_ * std::bit_ceil(buffer_bytes_);
}

}  // namespace rpcrdma::detail
