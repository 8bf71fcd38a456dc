#include "transport/rdma/receive_queue.hpp"

#include "transport/support/guard.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <bit>

namespace rpcrdma::detail {
namespace {

/// The pool lends one queue of buffers to be posted, and one to be kept by the application.
constexpr std::size_t max_queues_lent = 2;
/// This holds the Receives of a connection's first window.
constexpr std::size_t first_slab_buffers = 10;
constexpr std::size_t first_copies_bytes = 4 * 1024;

}  // namespace

receive_queue::receive_queue(queue_pair& qp, const queue_plan& plan, const queue_sizes& granted,
                             std::size_t max_pool_bytes, counters& counts)
    : qp_{qp},
      counts_{counts},
      memory_{{.max_bytes = max_pool_bytes,
               .max_idle_bytes = std::size_t{plan.sizes.receive_depth} * granted.receive_bytes,
               .staggered = true,
               .first_slab_bytes =
                   granted.shared_receives > 0 ? first_copies_bytes : first_slab_buffers * granted.receive_bytes}},
      buffer_bytes_{granted.receive_bytes},
      depth_{plan.sizes.receive_depth},
      credits_{plan.credits},
      full_batch_{plan.receive_batch},
      batch_{plan.receive_batch},
      is_shared_{granted.shared_receives > 0},
      available_{is_shared_ ? UINT32_MAX / 2 : 0},  // The device makes a Send wait if it finds no shared Receive.
      copies_out_{is_shared_} {}

std::error_code receive_queue::flush() {
    if (staged_count_ == 0) { return {}; }
    ++counts_.receive_posts;
    return qp_.post_receives(std::span{staged_}.first(std::exchange(staged_count_, 0)));
}

xdr::bytes receive_queue::copy_out(const completion& done) {
    if (is_shared_) {
        xdr::bytes copy = memory_.take(done.length);
        std::ranges::copy(qp_.shared_message(done), copy.data());
        is_resized_ = true;
        return copy;
    }
    --available_;
    copies_out_ = too_many_kept();
    counts_.copied_bytes += done.length;
    return xdr::bytes::copy_of(slots_[done.id].buffer.span().first(done.length));
}

bool receive_queue::trim(bool is_idle) noexcept {
    if (is_idle || batch_ < full_batch_) {
        for (const std::uint32_t unposted : free_) { slots_[unposted].buffer = {}; }
    }
    is_resized_ = true;
    return memory_.trim();
}

void receive_queue::rest() noexcept {
    resting_count_ = std::max(resting_count_, std::exchange(available_, 0));
    staged_count_ = 0;
    slots_ = std::vector<slot>{};
    free_ = std::vector<std::uint32_t>{};
    staged_ = std::vector<receive_request>{};
}

/// A peer that keeps to its grant may need every Receive that there was. With too few, only such a burst fails.
std::error_code receive_queue::wake() {
    const std::uint32_t count = std::exchange(resting_count_, 0);
    const std::error_code error = available_ >= count ? std::error_code{} : refill(count, count);
    return available_ > 0 ? flush() : error;
}

std::uint32_t receive_queue::refill_for(std::uint32_t messages) {
    const std::uint32_t all = expected_[0] + expected_[1];
    const std::error_code error = reserve(all + spare_receives);
    if (!error) { return messages; }
    shortage_ = error;
    const std::uint32_t missing = all - std::min(all, available_);
    return messages - std::min(messages, missing);
}

std::error_code receive_queue::refill(std::uint32_t count, std::uint32_t target) {
    if (staged_.size() < target) { staged_.resize(target); }
    while (available_ + free_.size() < target) {
        free_.reserve(std::bit_ceil(slots_.size() + 1));  // With room for all, recycle() cannot fail.
        slots_.emplace_back();
        free_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
    }
    const std::uint32_t missing = target - std::min(target, available_);
    const std::span<receive_request> requests = std::span{staged_}.subspan(staged_count_, missing);
    const std::uint32_t* next_free = free_.data() + free_.size();
    const std::span<slot> slots{slots_};
    std::error_code error;
    auto request = requests.begin();
    for (; request != requests.end(); ++request) {
        --next_free;
        slot& next = slots[*next_free];
        if (!next.buffer.unique()) [[unlikely]] {
            error = renew(next);
            if (error) { break; }
        }
        *request = {*next_free, {next.buffer.data(), buffer_bytes_, next.lkey}};
    }
    const auto made = static_cast<std::uint32_t>(request - requests.begin());
    free_.resize(free_.size() - made);
    staged_count_ += made;
    available_ += made;
    return available_ >= count ? std::error_code{} : error;
}

std::error_code receive_queue::renew(slot& spent) {
    const bool was_kept = !std::exchange(spent.buffer, {}).empty();
    copies_out_ = copies_out_ || (was_kept && too_many_kept());
    auto buffer = take_from(memory_, buffer_bytes_);
    is_resized_ = true;
    if (!buffer) { return buffer.error(); }
    const auto lkey = qp_.register_local(*buffer, local_use::message);
    if (!lkey) { return lkey.error(); }
    spent = {std::move(*buffer), *lkey};
    return {};
}

bool receive_queue::too_many_kept() const noexcept {
    return memory_.lent_bytes() > max_queues_lent * depth_ * buffer_bytes_;
}

}  // namespace rpcrdma::detail
