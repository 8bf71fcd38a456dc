#pragma once
/// A responder's half of RPC-over-RDMA: checks each call, has its Read chunks fetched, grants credits, and sends the
/// reply through the chunks that the call offered. Linux's counterparts are svc_rdma_recvfrom.c and svc_rdma_sendto.c.
///
/// Owns: the credit grant, the chunk fetcher, the reply gate, and each call but for the time that its handler has it.
/// Invariant: each call that counts against the grant gets one reply or one RDMA_ERROR, or else the connection closes
/// (RFC 8166, section 4.5.4). No RDMA Write is posted before the whole reply is known to fit.
/// Ends: with its link. A call that its handler still has ends in the mailbox, and never comes back here.

#include "rpcrdma/src/reply_layout.hpp"
#include "transport/ledger/reply_gate.hpp"
#include "transport/rdma/chunk_fetcher.hpp"
#include "transport/rdma/reply_drain.hpp"
#include "transport/rpc/channel.hpp"

namespace rpcrdma::detail {

class rdma_responder final : public reply_channel, send_ring::waiter {
public:
    /// The link is open. `credits` limits the calls that we take, and `own_credits` those that we make. A client
    /// takes no chunks in callbacks (RFC 8167, section 5.3).
    rdma_responder(const channel_context& context, rdma_link& link, rdma_queues& queues, std::uint32_t credits,
                   std::uint32_t own_credits);
    rdma_responder(const rdma_responder&) = delete;
    rdma_responder& operator=(const rdma_responder&) = delete;
    ~rdma_responder() { free_.clear_and_dispose(std::default_delete<incoming_call>{}); }

    void attach(callee& user) noexcept override {
        callee_ = &user;
        if (fetcher_) { fetcher_->attach(user); }
    }
    void answer(std::unique_ptr<incoming_call>&& answered) noexcept override;
    void drain() noexcept override { drain_.begin(); }
    [[nodiscard]] bool is_sending() const noexcept override { return !waiting_.empty() || drain_.is_sending(); }
    [[nodiscard]] bool end_output() noexcept override;

    /// Takes any message that is not a reply, and may take the contents of `lists`. `payload` follows the header.
    void on_call(const parsed_header& header, chunk_lists& lists, xdr::bytes payload);
    /// The fast path of on_call(), for a sound call with no chunks, which is still behind its header. Returns false,
    /// having done nothing, if the call cannot go straight to its handler.
    [[nodiscard]] bool on_chunkless_call(const fixed_header& fixed, xdr::bytes& message);
    /// Goes on with the calls and replies that wait for memory, of which a completion has given some back.
    void resume();
    /// See idle_timer.
    void on_tick(bool was_used) noexcept;

private:
    [[nodiscard]] bool is_overrun() const noexcept { return grant_.is_overrun(ring_.waiting_sends()); }
    [[nodiscard]] std::unique_ptr<received_call> take_free_call();
    void count_call() noexcept {
        grant_.on_call();
        if (grant_.window() < grant_.limit()) [[unlikely]] { widen_if_used(); }
    }
    void widen_if_used() noexcept;
    void set_window(std::uint32_t credits) noexcept;
    [[nodiscard]] bool holds_back() const noexcept { return !gate_.is_open() || !held_back_.empty(); }
    [[nodiscard]] static bool uses_gss(std::span<const std::byte> call) noexcept;
    [[nodiscard]] bool would_overtake(const received_call& call) const noexcept;
    void on_fetched(std::unique_ptr<received_call> call, std::error_code shortage);
    void leave_unanswered(std::error_code cause);
    void start_held_back();
    void fetch(std::unique_ptr<received_call> call);
    void on_whole(std::unique_ptr<received_call> call, std::error_code shortage);
    void refuse(std::unique_ptr<received_call> call, std::string_view reason);
    void send_error(const fixed_header& call, error_type error, std::string_view reason);

    [[nodiscard]] bool must_wait(received_call& call);
    [[nodiscard]] bool lacks_memory(received_call& call);
    [[nodiscard]] const xdr::buffer& finish_reply(received_call& call) const;
    [[nodiscard]] std::size_t unsent_bytes() const noexcept { return ring_.held_bytes() + waiting_bytes_; }
    void send_reply(received_call& call) noexcept;
    /// The Send of the oldest reply that has a notice has completed.
    void on_retired() override { notices_.pop()->settle({}); }
    void post_if_enough(std::size_t inline_bytes);
    [[nodiscard]] bool plan_system_error(received_call& call, std::error_code cause);
    void send_layout(received_call& call, std::optional<std::uint32_t> invalidate);
    [[nodiscard]] std::uint32_t grant();
    void recycle(std::unique_ptr<received_call>&& call) noexcept;

    const channel_context& context_;
    rdma_link& link_;
    const connection_info& info_;
    queue_pair& qp_;
    receive_queue& receives_;
    send_ring& ring_;
    sender& sender_;
    counters& counts_;
    callee* callee_ = nullptr;

    credit_grant grant_;
    grant_pacer pacer_;
    std::uint64_t calls_at_last_tick_ = 0;
    reply_gate gate_;
    /// These calls are whole, and wait at the gate.
    fifo<std::unique_ptr<received_call>> held_back_;
    /// Each call that misses the fast path gets a number, and RPCSEC_GSS misses it while one is being fetched.
    std::uint64_t arrivals_ = 0;
    std::size_t being_fetched_ = 0;
    /// These RPCSEC_GSS calls are whole, but might leave one that is being fetched behind its sequence window.
    fifo<std::unique_ptr<received_call>> behind_;
    reply_drain drain_;
    reply_layout layout_;
    std::optional<chunk_fetcher> fetcher_;
    /// These calls are answered, but their memory cannot be registered until earlier replies have left.
    fifo<std::unique_ptr<received_call>> waiting_;
    std::size_t waiting_bytes_ = 0;
    fifo<std::unique_ptr<delivery_notice>> notices_;
    /// The large inline replies since the last post.
    std::size_t unposted_bytes_ = 0;
    boost::intrusive::slist<incoming_call, boost::intrusive::constant_time_size<false>> free_;
};

inline bool rdma_responder::on_chunkless_call(const fixed_header& fixed, xdr::bytes& message) {
    if (!link_.is_open() || drain_.has_begun() || free_.empty() || is_overrun() || holds_back()) { return false; }
    if (being_fetched_ > 0 && uses_gss(message.span().subspan(min_header_bytes))) [[unlikely]] { return false; }
    auto& call = static_cast<received_call&>(free_.front());
    free_.pop_front();
    count_call();
    ++counts_.inline_calls;
    call.fixed = fixed;
    message.remove_prefix(min_header_bytes);
    call.message.stream = std::move(message);
    callee_->on_call(std::unique_ptr<incoming_call>{&call});
    return true;
}

}  // namespace rpcrdma::detail
