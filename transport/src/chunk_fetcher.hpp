#pragma once

#include "rpcrdma/src/reassembly.hpp"
#include "transport/src/fetch_budget.hpp"
#include "transport/src/rdma_link.hpp"

namespace rpcrdma::detail {

/// A call with the chunks that came with it.
class rdma_call final : public incoming_call {
public:
    rdma_call(xdr::pool scratch, std::uint32_t threshold) noexcept
        : incoming_call{std::move(scratch)}, reply_threshold_{threshold} {}

    [[nodiscard]] std::size_t max_reply_bytes() const noexcept override;
    [[nodiscard]] std::size_t write_chunks() const noexcept override { return lists.write_chunks(); }
    [[nodiscard]] std::optional<std::size_t> write_chunk_bytes(std::size_t index) const noexcept override;

    fixed_header fixed;
    chunk_lists lists;
    std::vector<read_chunk> read_chunks;
    /// What it holds of the server's budget.
    std::size_t charged_bytes = 0;

private:
    std::uint32_t reply_threshold_;
};

/// Pulls the Read chunks of one connection's calls, in the order of their arrival and within two budgets of bytes: the
/// connection's and the server's.
class chunk_fetcher final : send_ring::waiter {
public:
    /// Gets each call back: whole, or with the reason why it could not be fetched.
    using receiver = std::function<void(std::unique_ptr<rdma_call>, std::error_code)>;

    /// `unanswered` counts the connection's calls, ours included. A shortage of memory is waited out while others
    /// can give some back.
    chunk_fetcher(rdma_link& link, const std::uint32_t& unanswered, receiver on_done);

    chunk_fetcher(const chunk_fetcher&) = delete;
    chunk_fetcher& operator=(const chunk_fetcher&) = delete;
    ~chunk_fetcher();

    void add(std::unique_ptr<rdma_call> call);
    /// For every call, once it has been answered.
    void release(rdma_call& call) noexcept {
        if (call.charged_bytes > 0 || !waiting_.empty()) { give_back(std::exchange(call.charged_bytes, 0)); }
    }
    /// Whenever memory may have come back.
    void start_waiting();

private:
    struct sink {
        xdr::bytes memory;
        std::optional<std::uint32_t> key;
    };

    void on_retired() override;
    void give_back(std::size_t bytes) noexcept;
    [[nodiscard]] bool waits_out(std::error_code shortage, std::size_t size);
    [[nodiscard]] std::error_code choose_sinks(const rdma_call& call);
    [[nodiscard]] xdr::bytes ask_application(const rdma_call& call, const read_chunk& chunk) const;
    void post_reads(rdma_call& call);

    rdma_link& link_;
    const std::uint32_t& unanswered_;
    receiver on_done_;
    /// On iWARP cards the peer can write to a sink's arena at any time, so that arena holds only what it has sent.
    bool peer_can_rewrite_;
    xdr::pool memory_;
    std::size_t fetching_bytes_ = 0;
    std::size_t charged_bytes_ = 0;
    fetch_budget::claimant place_;
    /// Since when the first waiting call has found no memory.
    std::optional<time_point> short_since_;
    std::unique_ptr<timer> retry_;
    std::vector<sink> sinks_;  // Of that call.
    fifo<std::unique_ptr<rdma_call>> waiting_;
    fifo<std::unique_ptr<rdma_call>> fetching_;
};

}  // namespace rpcrdma::detail
