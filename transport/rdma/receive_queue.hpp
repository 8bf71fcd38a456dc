#pragma once
/// Receive batching: keeps a Receive posted for every message that the peer may send, and posts them a batch at a time,
/// so that one post serves many calls. Linux's counterpart is rpcrdma_post_recvs().
///
/// Owns: the Receive buffers, which are made when they are first needed. A message stays in its buffer for as long as
/// anyone refers to it, and the next batch then takes a new one. With a shared receive queue (SRQ) it posts nothing,
/// and copies each message out, so that no client can keep the others' Receives or see what they held.
/// Invariant: what expect() has promised is posted by flush(), which comes before the Sends of the same turn.
/// Ends: after its QP has closed. Messages that the application keeps outlive it.

#include "rpcrdma/src/rpc_message.hpp"
#include "transport/rdma/queue_plan.hpp"
#include "xdr/src/bytes_access.hpp"

#include <rpcrdma/statistics.hpp>
#include <rpcrdma/xdr/pool.hpp>

#include <array>
#include <vector>

namespace rpcrdma::detail {

class receive_queue {
public:
    receive_queue(queue_pair& qp, const queue_plan& plan, const queue_sizes& granted, std::size_t max_pool_bytes,
                  counters& counts);

    /// Keeps Receives for that many calls or replies, besides those of the other direction and the spare ones. Returns
    /// for how many it can.
    std::uint32_t expect(direction way, std::uint32_t messages) {
        expected_[static_cast<std::size_t>(way)] = messages;
        const bool has_enough = available_ >= expected_[0] + expected_[1] + spare_receives;
        return has_enough ? messages : refill_for(messages);
    }
    /// Scales the batch down to a window that is less than all the credits.
    void fit_batch(std::uint32_t window) noexcept { batch_ = std::max(full_batch_ * window / credits_, 1U); }
    /// Why expect() last fell short.
    [[nodiscard]] std::error_code shortage() const noexcept { return shortage_; }

    /// Counts the Receives that are posted or await flush(), and whose message has not been taken.
    [[nodiscard]] std::uint32_t available() const noexcept { return available_; }
    /// Makes at least `count` available, within the queue's depth. After an error there are fewer.
    [[nodiscard]] std::error_code reserve(std::uint32_t count) {
        return available_ >= count ? std::error_code{} : refill(count, std::min(count + batch_ - 1, depth_));
    }
    /// Makes one more available, in place of one that a message uses without returning a credit.
    [[nodiscard]] std::error_code replace_one() {
        const std::uint32_t count = std::min(available_ + 1, depth_);
        return available_ >= count ? std::error_code{} : refill(count, count);
    }
    [[nodiscard]] std::error_code flush();

    /// Returns the message. recycle() follows once that has been passed on.
    [[nodiscard]] xdr::bytes take(const completion& done) {
        if (copies_out_) [[unlikely]] { return copy_out(done); }
        --available_;
        return bytes_access::first_of_unique(slots_[done.id].buffer, done.length);
    }
    void recycle(const completion& done) noexcept {
        if (!is_shared_) [[likely]] { free_.push_back(static_cast<std::uint32_t>(done.id)); }
    }

    [[nodiscard]] std::size_t buffer_bytes() const noexcept { return is_shared_ ? 0 : buffer_bytes_; }
    /// Returns the size of the queue's pool, if that may have changed since this was last asked.
    [[nodiscard]] std::optional<std::size_t> take_new_size() noexcept {
        if (!is_resized_) [[likely]] { return std::nullopt; }
        is_resized_ = false;
        return memory_.mapped_bytes();
    }
    /// Lets go of the buffers that are not posted. Returns whether another call may free more.
    [[nodiscard]] bool trim(bool is_idle) noexcept;
    /// Lets go of all buffers, after the provider has given them back. wake() makes as many available again.
    void rest() noexcept;
    [[nodiscard]] bool is_resting() const noexcept { return resting_count_ > 0; }
    [[nodiscard]] std::error_code wake();

private:
    struct slot {
        xdr::bytes buffer;
        std::uint32_t lkey = 0;
    };

    [[nodiscard]] xdr::bytes copy_out(const completion& done);
    [[nodiscard]] std::uint32_t refill_for(std::uint32_t messages);
    /// Makes `target` available, and fails if it cannot make `count`.
    [[nodiscard]] std::error_code refill(std::uint32_t count, std::uint32_t target);
    [[nodiscard]] std::error_code renew(slot& spent);
    [[nodiscard]] bool too_many_kept() const noexcept;

    queue_pair& qp_;
    counters& counts_;
    xdr::pool memory_;
    std::uint32_t buffer_bytes_;
    std::uint32_t depth_;
    std::uint32_t credits_;
    std::uint32_t full_batch_;
    std::uint32_t batch_;
    bool is_shared_;
    bool is_resized_ = false;
    std::uint32_t resting_count_ = 0;
    std::uint32_t available_;
    std::array<std::uint32_t, 2> expected_{};  // The index is the direction.
    std::error_code shortage_;
    /// The application keeps so many buffers that further messages are copied out, to pin no more.
    bool copies_out_;
    std::vector<slot> slots_;
    std::vector<std::uint32_t> free_;
    std::vector<receive_request> staged_;
    std::size_t staged_count_ = 0;
};

}  // namespace rpcrdma::detail
