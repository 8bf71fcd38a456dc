#pragma once

#include "rpcrdma/src/reassembly.hpp"
#include "transport/src/rdma_link.hpp"

namespace rpcrdma::detail {

/// A call with the chunks that came with it.
class rdma_call final : public incoming_call {
public:
    rdma_call(xdr::pool scratch, std::uint32_t threshold) noexcept
        : incoming_call{std::move(scratch)}, reply_threshold_{threshold} {}

    [[nodiscard]] std::size_t max_reply_bytes() const noexcept override;
    [[nodiscard]] std::optional<std::size_t> write_chunk_bytes(std::size_t index) const noexcept override;

    fixed_header fixed;
    chunk_lists lists;
    std::vector<read_chunk> read_chunks;

private:
    std::uint32_t reply_threshold_;
};

/// Pulls the Read chunks of one connection's calls, in the order of their arrival and within a budget of bytes.
class chunk_fetcher final : send_ring::waiter {
public:
    /// Gets each call back: whole, or with the reason why it could not be fetched.
    using receiver = std::function<void(std::unique_ptr<rdma_call>, std::error_code)>;

    /// `unanswered` counts the connection's calls, ours included. A shortage of memory is waited out while others
    /// can give some back.
    chunk_fetcher(rdma_link& link, const std::uint32_t& unanswered, receiver on_done);

    void add(std::unique_ptr<rdma_call> call);
    [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
    /// Whenever memory may have come back.
    void start_waiting();

private:
    struct sink {
        xdr::bytes memory;
        std::uint32_t key = 0;
    };

    void on_retired() override;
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
    std::vector<sink> sinks_;
    fifo<std::unique_ptr<rdma_call>> waiting_;
    fifo<std::unique_ptr<rdma_call>> fetching_;
};

}  // namespace rpcrdma::detail
