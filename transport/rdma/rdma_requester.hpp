#pragma once
/// A requester's half of RPC-over-RDMA: takes a credit for each call, has its chunks made, sends it, and matches the
/// reply. Linux's counterpart is rpc_rdma.c.
///
/// Owns: the credit window, the registration engine, and a record of each call, whose states are in call_state.hpp.
/// Invariant: the caller gets a call back only when neither the peer nor our device can touch its memory. Where that
/// cannot be waited for, as after a timeout, the connection closes.
/// Ends: closing stops the QP, which fences everything. end_all() then gives the calls back, and the requester in rpc/
/// may send them again on another connection.

#include "rpcrdma/src/chunk_encoder.hpp"
#include "rpcrdma/src/fast_path.hpp"
#include "transport/rdma/call_state.hpp"
#include "transport/rdma/credits.hpp"
#include "transport/rdma/rdma_link.hpp"
#include "transport/rdma/role_options.hpp"
#include "transport/rpc/channel.hpp"
#include "transport/support/xid_table.hpp"

#include <deque>

namespace rpcrdma::detail {

class rdma_requester final : public call_channel {
public:
    /// The link is open. `credits` is our own limit on calls in flight.
    rdma_requester(const channel_context& context, rdma_link& link, rdma_queues& queues, std::uint32_t credits);
    rdma_requester(const rdma_requester&) = delete;
    rdma_requester& operator=(const rdma_requester&) = delete;
    /// The link has stopped.
    ~rdma_requester();

    /// Lets a client's calls have chunks. A server's callbacks have none, because Linux's client cannot take them.
    [[nodiscard]] std::error_code enable_chunks(const chunk_options& options, const rdma_queues& queues);

    void attach(caller& user) noexcept override { caller_ = &user; }
    [[nodiscard]] bool has_room() const noexcept override { return link_.is_open() && window_.has_room(); }
    [[nodiscard]] std::uint32_t window() const noexcept override { return window_.limit(); }
    [[nodiscard]] std::size_t in_flight() const noexcept override { return window_.in_flight(); }
    [[nodiscard]] std::uint64_t replies() const noexcept override { return replies_; }
    void count_wait() noexcept override;
    void recover_credits() noexcept override;
    [[nodiscard]] std::error_code send(outgoing_call& call) noexcept override;
    void abandon(outgoing_call& call) noexcept override;

    /// Takes any message that is not a call. `payload` is what follows the header, and `invalidated` is the rkey that
    /// the message's Send With Invalidate has ended.
    void on_reply(const parsed_header& header, const chunk_lists& lists, xdr::bytes payload,
                  std::optional<std::uint32_t> invalidated);
    /// The fast path of on_reply(), for a sound reply with no chunks, which is still behind its header. Returns false,
    /// having done nothing, unless the call had no chunks either and so needs no fence.
    [[nodiscard]] bool on_chunkless_reply(const fixed_header& fixed, xdr::bytes& message) noexcept;
    /// Gives every call back, once the link has closed.
    void end_all(std::error_code cause) noexcept;

private:
    /// The record of one call. It is in `by_xid_` for as long as it holds a credit.
    struct exchange final : send_ring::waiter {
        explicit exchange(rdma_requester& half) noexcept : owner{half} {}
        void on_retired() override { owner.finish_if_fenced(*this); }
        void advance(call_event event) noexcept {
            assert(next_state(state, event));
            state = next_state(state, event).value_or(state);
        }

        rdma_requester& owner;
        call_state state = call_state::done;
        std::uint32_t xid = 0;
        exchange* next_in_bucket = nullptr;
        /// The caller's call. It is good while the state is `awaiting_reply` or `fencing`.
        outgoing_call* call = nullptr;
        std::uint64_t send_wr_id = 0;
        /// The fence: every work request below this wr_id must retire before the caller has its memory back.
        std::uint64_t fence_wr_id = 0;
        call_chunks chunks;
        call_outcome outcome;
    };

    [[nodiscard]] exchange& next_exchange();
    [[nodiscard]] std::error_code encode_and_post(outgoing_call& call, exchange& next) noexcept;
    [[nodiscard]] std::error_code encode(outgoing_call& call, call_chunks& chunks);
    [[nodiscard]] std::error_code post(std::uint32_t xid, exchange& next);
    void track(outgoing_call& call, exchange& sent, exchange*& place) noexcept;
    [[nodiscard]] exchange* match(const parsed_header& header, const xdr::bytes& payload) noexcept;
    void take_results(exchange& sent, const parsed_header& header, const chunk_lists& lists, xdr::bytes payload) const;
    void fence_after_last_request(exchange& sent);
    [[nodiscard]] bool is_fenced(const exchange& sent) const noexcept { return ring_.retired() >= sent.fence_wr_id; }
    void finish_if_fenced(exchange& sent) noexcept;
    void finish(exchange& sent, call_event event) noexcept;
    void release_chunks(call_chunks& chunks) noexcept;
    [[nodiscard]] bool is_window_abandoned() const noexcept;
    void close_if_window_abandoned() noexcept;

    const channel_context& context_;
    rdma_link& link_;
    const connection_info& info_;
    receive_queue& receives_;
    send_ring& ring_;
    sender& sender_;
    counters& counts_;
    caller* caller_ = nullptr;

    credit_window window_;
    /// How many calls are in the state `abandoned`.
    std::uint32_t abandoned_ = 0;
    std::uint64_t replies_ = 0;
    /// Runs while a callback waits for a credit that an abandoned one holds.
    std::unique_ptr<timer> late_reply_timer_;

    registration_engine engine_;
    xdr::bytes write_pad_memory_;
    registration_set write_pad_;
    std::optional<chunk_encoder> encoder_;
    std::deque<exchange> exchanges_;
    std::vector<exchange*> free_;
    xid_table<exchange> by_xid_;
};

inline bool rdma_requester::on_chunkless_reply(const fixed_header& fixed, xdr::bytes& message) noexcept {
    exchange*& place = by_xid_.place_of(fixed.xid);
    exchange* const sent = place;
    if (sent == nullptr || sent->state != call_state::awaiting_reply || !sent->chunks.is_clear() ||
        !sent->call->shape.into.empty() || abandoned_ > 0) {
        return false;
    }
    by_xid_.remove(place);
    window_.on_reply(fixed.credits);
    ++replies_;
    ++counts_.inline_replies;
    sent->advance(call_event::replied);
    sent->advance(call_event::fenced);
    free_.push_back(sent);

    message.remove_prefix(min_header_bytes);
    call_outcome outcome;
    outcome.results.stream = std::move(message);
    caller_->on_ended(*sent->call, outcome);
    return true;
}

}  // namespace rpcrdma::detail
