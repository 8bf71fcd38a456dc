#pragma once

#include "rpcrdma/src/reply_layout.hpp"
#include "transport/src/chunk_fetcher.hpp"

namespace rpcrdma::detail {

/// A responder's half of RPC-over-RDMA: checks each call, has it fetched, grants credits, and sends its reply through
/// the chunks that it offered.
class rdma_replies final : public reply_channel {
public:
    /// Once the link is open.
    explicit rdma_replies(rdma_link& link);

    void attach(callee& user) noexcept override { callee_ = &user; }
    void answer(std::unique_ptr<incoming_call> call) noexcept override;
    [[nodiscard]] bool is_sending() const noexcept override {
        return !waiting_.empty() || link_.ring().has_waiting() || link_.ring().awaits_completion();
    }

    /// May take the contents of `lists`. `payload` is what follows the header.
    void on_message(const parsed_header& header, chunk_lists& lists, xdr::bytes payload);
    /// Goes on with the calls and replies that wait for memory.
    void resume();

private:
    [[nodiscard]] bool must_wait(rdma_call& call);
    void send_or_close(std::unique_ptr<rdma_call> call) noexcept;
    [[nodiscard]] std::unique_ptr<rdma_call> take_call();
    void on_whole(std::unique_ptr<rdma_call> call, std::error_code shortage);
    void refuse(std::unique_ptr<rdma_call> call, std::string_view reason);
    void send_error(const fixed_header& call, error_type error, std::string_view reason);
    [[nodiscard]] std::error_code send_reply(rdma_call& call);
    [[nodiscard]] std::error_code post_writes();
    [[nodiscard]] std::uint32_t grant();
    void recycle(std::unique_ptr<rdma_call> call) noexcept;

    rdma_link& link_;
    counters& tally_;
    callee* callee_ = nullptr;
    /// Calls that have arrived and whose replies have not been made ready to post.
    std::uint32_t active_ = 0;
    /// The most that we have granted. The client may be using it whatever came later.
    std::uint32_t promised_ = 1;
    reply_layout layout_;
    chunk_fetcher fetcher_;
    /// Answered, but their memory cannot be registered until earlier replies have left.
    fifo<std::unique_ptr<rdma_call>> waiting_;
    std::vector<std::unique_ptr<rdma_call>> free_;
};

}  // namespace rpcrdma::detail
