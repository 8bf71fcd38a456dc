#pragma once

#include "rpcrdma/src/reply_layout.hpp"
#include "transport/src/chunk_fetcher.hpp"

namespace rpcrdma::detail {

/// A responder's half of RPC-over-RDMA: checks each call, has it fetched, grants credits, and sends its reply through
/// the chunks that it offered.
class rdma_replies final : public reply_channel, send_ring::waiter {
public:
    /// Once the link is open.
    explicit rdma_replies(rdma_link& link);
    rdma_replies(const rdma_replies&) = delete;
    rdma_replies& operator=(const rdma_replies&) = delete;
    ~rdma_replies() { free_.clear_and_dispose(std::default_delete<incoming_call>{}); }

    void attach(callee& user) noexcept override { callee_ = &user; }
    void answer(std::unique_ptr<incoming_call>&& call) noexcept override;
    void drain() noexcept override;
    [[nodiscard]] bool is_sending() const noexcept override;
    [[nodiscard]] bool end_output() noexcept override;

    /// May take the contents of `lists`. `payload` is what follows the header.
    void on_message(const parsed_header& header, chunk_lists& lists, xdr::bytes payload);
    /// A shortcut for a sound call with no chunks. Returns false if it has done nothing.
    [[nodiscard]] bool take_short(std::uint32_t xid, xdr::bytes& message);
    /// Goes on with the calls and replies that wait for memory.
    void resume();

private:
    [[nodiscard]] std::uint64_t replies_made() const noexcept;
    void fence() noexcept;
    void on_retired() override { --open_fences_; }
    [[nodiscard]] bool is_overrun() const noexcept;
    [[nodiscard]] bool answer_short(rdma_call& call) noexcept;
    void answer_any(std::unique_ptr<rdma_call> ours) noexcept;
    [[nodiscard]] bool must_wait(rdma_call& call);
    void send_or_close(std::unique_ptr<rdma_call> call) noexcept;
    [[nodiscard]] std::unique_ptr<rdma_call> take_call();
    void on_whole(std::unique_ptr<rdma_call> call, std::error_code shortage);
    void refuse(std::unique_ptr<rdma_call> call, std::string_view reason);
    void send_error(const fixed_header& call, error_type error, std::string_view reason);
    [[nodiscard]] std::error_code send_reply(rdma_call& call);
    [[nodiscard]] std::error_code post_writes();
    [[nodiscard]] std::uint32_t grant();
    /// Takes it over.
    void recycle(rdma_call& call) noexcept;

    rdma_link& link_;
    counters& tally_;
    callee* callee_ = nullptr;
    /// Calls that have arrived and whose replies have not been made ready to post.
    std::uint32_t active_ = 0;
    /// The most that we have granted. The client may be using it whatever came later.
    std::uint32_t promised_ = 1;

    bool draining_ = false;
    /// No reply was known to be under way when the drain began, and none has been made since.
    bool was_idle_ = false;
    bool lost_reply_ = false;
    std::uint32_t open_fences_ = 0;
    /// replies_made() at the last fence.
    std::uint64_t fenced_replies_ = 0;

    reply_layout layout_;
    chunk_fetcher fetcher_;
    /// Answered, but their memory cannot be registered until earlier replies have left.
    fifo<std::unique_ptr<rdma_call>> waiting_;
    boost::intrusive::slist<incoming_call, boost::intrusive::constant_time_size<false>> free_;
};

inline bool rdma_replies::take_short(std::uint32_t xid, xdr::bytes& message) {
    if (!link_.is_open() || free_.empty() || is_overrun()) { return false; }
    auto& call = static_cast<rdma_call&>(free_.front());
    free_.pop_front();
    ++active_;
    ++tally_.inline_calls;
    call.fixed.xid = xid;
    message.remove_prefix(min_header_bytes);
    call.message.stream = std::move(message);
    callee_->on_call(std::unique_ptr<incoming_call>{&call});
    return true;
}

/// A reply that has not been posted cannot have given the client its credit back.
inline bool rdma_replies::is_overrun() const noexcept {
    const std::uint32_t most = link_.credits_in() + spare_receives;
    return active_ >= most || active_ + link_.ring().waiting_sends() >= most + link_.credits_out();
}

}  // namespace rpcrdma::detail
