#pragma once
/// The send-context (sendctx) ring: every work request of a connection's send queue, from being added to being retired.
/// Linux's counterpart is rpcrdma_sendctx_get_locked() and its ring.
///
///     wr_id:   ... retired | posted to the QP | waiting for room | not added yet ...
///                          retired_           posted_            next_wr_id_
///
/// Requests are added during a turn, and flush() posts them in one chain. If the send queue is full, the rest wait here
/// in order, and the flush after the next completion posts them. So adding never fails for lack of room, and credits
/// bound what can wait. Most requests are unsignaled: one completion retires all before it.
///
/// Owns: the waiting requests, and a reference to the memory that posted ones still read.
/// Invariant: retired_ <= posted_ <= retired_ + depth_. A full queue ends with a signaled request, so it always drains.
/// Ends: clear() drops everything, once the QP has closed and can touch no memory.

#include "rpcrdma/src/registration_engine.hpp"
#include "transport/provider/provider.hpp"
#include "transport/support/fifo.hpp"

#include <rpcrdma/statistics.hpp>

#include <vector>

namespace rpcrdma::detail {

class send_ring final : public window_queue {
public:
    class waiter {
    public:
        virtual void on_retired() = 0;

    protected:
        ~waiter() = default;
    };

    send_ring(queue_pair& qp, std::uint32_t depth, counters& counts) noexcept;

    /// The caller fills in the rest of the request before it adds another.
    work_request& add(opcode operation) {
        if (waiting_end_ == waiting_.data() + waiting_.size()) [[unlikely]] { grow(); }
        work_request& added = *waiting_end_++;
        added.wr_id = next_wr_id_++;
        added.operation = operation;
        added.signaled = added.inline_data = false;
        added.sge_count = 0;
        added.rkey = 0;
        added.pipe = -1;
        if (operation == opcode::send || operation == opcode::send_with_invalidate) { ++waiting_sends_; }
        return added;
    }
    void add_bind(const remote_mr& window) override { add(opcode::bind).index = window.index; }
    void add_invalidate(const remote_mr& window) override { add(opcode::invalidate).index = window.index; }
    /// Reads wait apart for the connection's Read depth, and hold up nothing else. `then` may be null.
    void add_read(sge sink, std::uint32_t rkey, std::uint64_t offset, waiter* then);
    /// Keeps `memory` until the next request to be added has retired. That or a later one must be signaled.
    void hold_for_next(xdr::bytes memory) {
        const std::size_t size = memory.size();
        claims_.push({.wr_id = next_wr_id(), .memory = std::move(memory)});
        held_bytes_ += size;
    }
    /// Signals the last request, and tells `then` when it has retired.
    void tell_after_last(waiter& then);

    [[nodiscard]] std::uint64_t next_wr_id() const noexcept { return next_wr_id_; }
    [[nodiscard]] bool is_posted(std::uint64_t wr_id) const noexcept { return wr_id < posted_; }
    [[nodiscard]] std::uint64_t retired() const noexcept { return retired_; }
    [[nodiscard]] bool awaits_completion() const noexcept { return retired_ < signaled_below_; }
    /// Whether work is under way whose completion will give memory back.
    [[nodiscard]] bool holds_memory() const noexcept { return !claims_.empty() || !waiting_reads_.empty(); }
    [[nodiscard]] std::size_t held_bytes() const noexcept { return held_bytes_; }
    /// Counts the Sends that the peer cannot have seen.
    [[nodiscard]] std::uint32_t waiting_sends() const noexcept { return waiting_sends_; }
    [[nodiscard]] bool has_waiting() const noexcept { return next_wr_id_ > posted_ || !waiting_reads_.empty(); }

    /// Posts as much as there is room for.
    [[nodiscard]] std::error_code flush();
    void retire_through(std::uint64_t wr_id);
    /// Lets go of everything, and tells nobody. The QP must have closed.
    void clear() noexcept;
    /// Frees what an idle ring keeps.
    void trim() noexcept;

private:
    /// What the retirement of one request sets free.
    struct claim {
        std::uint64_t wr_id = 0;
        xdr::bytes memory = {};
        waiter* then = nullptr;
        bool is_read = false;
    };

    struct waiting_read {
        sge sink;
        std::uint32_t rkey;
        std::uint64_t offset;
        waiter* then;
    };

    void grow();
    void admit_reads();

    queue_pair& qp_;
    counters& counts_;
    std::uint32_t depth_;
    std::uint32_t signal_interval_;
    std::uint32_t unsignaled_ = 0;
    std::uint32_t waiting_sends_ = 0;
    std::uint32_t open_reads_ = 0;
    std::size_t held_bytes_ = 0;
    std::uint64_t next_wr_id_ = 0;
    std::uint64_t posted_ = 0;
    std::uint64_t retired_ = 0;
    std::uint64_t signaled_below_ = 0;
    std::uint64_t counted_below_ = 0;  // Requests below this have been counted as having waited.
    /// This is used up to `waiting_end_`. Its entries are not cleared for their next use, which would double the cost
    /// of add().
    std::vector<work_request> waiting_;
    work_request* waiting_end_ = nullptr;
    fifo<waiting_read> waiting_reads_;
    fifo<claim> claims_;  // These are in the order of their wr_ids.
};

}  // namespace rpcrdma::detail
