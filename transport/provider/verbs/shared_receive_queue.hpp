#pragma once
/// A shared receive queue (SRQ): Receives from which all QPs of a poll group take, so that an idle connection has none
/// of its own. A Send that finds none is sent again (RNR), which only InfiniBand and RoCE can do.
///
/// Owns: the SRQ and its buffers, each of which is posted again once its message has been copied out.
/// Invariant: all but a batch of `depth` Receives are posted, or hold a message that its connection has yet to poll.
/// Ends: after the last of its QPs.

#include "transport/provider/verbs/domain.hpp"

#include <rpcrdma/xdr/pool.hpp>

namespace rpcrdma::detail::verbs {

class shared_receive_queue {
public:
    /// The device's queue is this many times the depth, which leaves room to replace Receives that seem lost.
    static constexpr std::uint32_t overcommit = 2;

    static result<std::shared_ptr<shared_receive_queue>> create(std::shared_ptr<domain> pd, std::uint32_t depth,
                                                                std::uint32_t buffer_bytes);

    shared_receive_queue(std::shared_ptr<domain> pd, std::uint32_t depth, std::uint32_t buffer_bytes);

    [[nodiscard]] ibv_srq* handle() const noexcept { return handle_.get(); }
    [[nodiscard]] std::uint32_t depth() const noexcept { return depth_; }
    /// A Receive's wr_id is its index.
    void on_completed(std::uint32_t index) noexcept;
    [[nodiscard]] std::span<const std::byte> buffer(std::uint32_t index) const noexcept {
        return slots_[index].buffer.span();
    }
    /// Takes back a Receive that has completed. If the device refuses it, it goes with the next batch.
    void give_back(std::uint32_t index) noexcept;
    /// Replaces the Receive that the QP may have taken with it.
    void on_qp_gone() noexcept;
    /// Whether so many Receives have been written off that half the depth cannot be kept.
    [[nodiscard]] bool is_worn_out() const noexcept {
        return slots_.size() == std::size_t{overcommit} * depth_ && 2 * (posted_ + lent_ + free_.size()) < depth_;
    }

private:
    struct slot {
        xdr::bytes buffer;
        std::uint32_t lkey = 0;
        /// How many Receives had been posted before it. It is empty unless the Receive counts as posted.
        std::optional<std::uint64_t> posted_after = {};
    };

    [[nodiscard]] std::error_code add_slot() noexcept;
    [[nodiscard]] std::error_code fill() noexcept;
    void write_off_lost() noexcept;

    std::shared_ptr<domain> pd_;
    std::uint32_t depth_;
    std::uint32_t buffer_bytes_;
    xdr::pool memory_{{.max_bytes = SIZE_MAX, .staggered = true}};
    std::vector<slot> slots_;
    std::vector<std::uint32_t> free_;
    /// The Receives that count as posted, and those whose messages are out.
    std::uint32_t posted_ = 0;
    std::uint32_t lent_ = 0;
    std::uint64_t posts_ = 0;
    std::uint64_t next_audit_ = 0;
    shared_receive_queue_handle handle_;  // It ends before the buffers.
};

}  // namespace rpcrdma::detail::verbs
