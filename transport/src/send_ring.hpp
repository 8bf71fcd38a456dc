#pragma once

#include "transport/src/fifo.hpp"
#include "transport/src/provider.hpp"

#include <rpcrdma/statistics.hpp>

#include <vector>

namespace rpcrdma::detail {

/// The send queue's places, and the work that waits for one. Work is added during a turn and posted together.
/// Most of it is unsignaled; one completion retires all before it, and frees what that work held.
/// Invariant: retired_ <= posted_ <= retired_ + depth_, and a full queue ends with a signaled request.
class send_ring {
public:
    class waiter {
    public:
        virtual void on_retired() = 0;

    protected:
        ~waiter() = default;
    };

    send_ring(queue_pair& device, std::uint32_t depth, counters& tally) noexcept;

    /// The caller fills in the rest before it adds another.
    work_request& add(opcode operation) {
        if (waiting_end_ == waiting_.data() + waiting_.size()) [[unlikely]] { grow(); }
        work_request& added = *waiting_end_++;
        added.ticket = next_ticket_++;
        added.operation = operation;
        added.signaled = added.inline_data = false;
        added.piece_count = 0;
        added.key = 0;
        if (operation == opcode::send || operation == opcode::send_with_invalidate) { ++waiting_sends_; }
        return added;
    }
    /// Reads wait apart for the link's Read depth, and hold up nothing else. `then` may be null.
    void add_read(local_piece sink, std::uint32_t key, std::uint64_t offset, waiter* then);
    /// Keeps `memory` until the next request to be added has retired. That or a later one must be signaled.
    void hold_for_next(xdr::bytes memory) { claims_.push({.ticket = next_ticket(), .memory = std::move(memory)}); }
    /// Signals the last request, and tells `then` when it has retired.
    void tell_after_last(waiter& then);

    [[nodiscard]] std::uint64_t next_ticket() const noexcept { return next_ticket_; }
    [[nodiscard]] bool is_posted(std::uint64_t ticket) const noexcept { return ticket < posted_; }
    [[nodiscard]] std::uint64_t retired() const noexcept { return retired_; }
    [[nodiscard]] bool awaits_completion() const noexcept { return retired_ < signaled_below_; }
    /// Whether work is under way whose completion will give memory back.
    [[nodiscard]] bool holds_memory() const noexcept { return !claims_.empty() || !waiting_reads_.empty(); }
    /// Sends that the peer cannot have seen.
    [[nodiscard]] std::uint32_t waiting_sends() const noexcept { return waiting_sends_; }
    [[nodiscard]] bool has_waiting() const noexcept { return next_ticket_ > posted_ || !waiting_reads_.empty(); }

    /// Posts as much as there is room for.
    [[nodiscard]] std::error_code flush();
    void retire_through(std::uint64_t ticket);
    /// Lets go of everything, and tells nobody. Only once the device has stopped.
    void clear() noexcept;

private:
    struct claim {
        std::uint64_t ticket = 0;
        xdr::bytes memory = {};
        waiter* then = nullptr;
        bool is_read = false;
    };

    struct waiting_read {
        local_piece sink;
        std::uint32_t key;
        std::uint64_t offset;
        waiter* then;
    };

    void grow();
    void admit_reads();

    queue_pair& device_;
    counters& tally_;
    std::uint32_t depth_;
    std::uint32_t signal_interval_;
    std::uint32_t unsignaled_ = 0;
    std::uint32_t waiting_sends_ = 0;
    std::uint32_t open_reads_ = 0;
    std::uint64_t next_ticket_ = 0;
    std::uint64_t posted_ = 0;
    std::uint64_t retired_ = 0;
    std::uint64_t signaled_below_ = 0;
    std::uint64_t counted_below_ = 0;  // As having waited.
    /// Used up to `waiting_end_`. Its entries are not cleared for their next use, which would double the cost of add().
    std::vector<work_request> waiting_;
    work_request* waiting_end_ = nullptr;
    fifo<waiting_read> waiting_reads_;
    fifo<claim> claims_;  // By ticket.
};

}  // namespace rpcrdma::detail
