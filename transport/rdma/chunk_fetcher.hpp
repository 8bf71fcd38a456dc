#pragma once

#include "transport/rdma/rdma_link.hpp"
#include "transport/rdma/received_call.hpp"
#include "transport/rdma/role_options.hpp"
#include "transport/rpc/channel.hpp"

namespace rpcrdma::detail {

/// Pulls the Read chunks of one connection's calls by RDMA Read, in the order of their arrival and within
/// `max_fetch_bytes`, each once the ledger has room for it. Linux's counterpart is svc_rdma_process_read_list().
class chunk_fetcher final : send_ring::waiter {
public:
    /// Gets each call back: whole, or with the reason why it could not be fetched.
    using receiver = std::function<void(std::unique_ptr<received_call>, std::error_code)>;

    /// `grant` counts the connection's calls. A shortage of memory is waited out while others can give some back.
    chunk_fetcher(const channel_context& context, rdma_link& link, rdma_queues& queues, const credit_grant& grant,
                  receiver on_done);
    chunk_fetcher(const chunk_fetcher&) = delete;
    chunk_fetcher& operator=(const chunk_fetcher&) = delete;

    void attach(const reply_channel::callee& user) noexcept { callee_ = &user; }
    void add(std::unique_ptr<received_call> call);
    /// An answered call may have given back memory that the ledger knows nothing of.
    void on_answer() noexcept {
        if (shortage_since_) [[unlikely]] { context_.event_loop.yield_to(go_on_); }
    }
    /// Gives back idle memory, where that is the connection's own.
    void trim() const noexcept {
        if (peer_can_rewrite_) { memory_.trim(); }
    }
    /// Starts the Reads of the calls that wait. It comes whenever memory may have come back.
    void start_waiting();
    /// So many calls are held back until a fetch ends, and will give no memory back before.
    void set_calls_behind(std::size_t count) noexcept { calls_behind_ = count; }
    /// Returns the first call that is not yet whole, or null.
    [[nodiscard]] const received_call* oldest() const noexcept {
        if (!fetching_.empty()) { return fetching_.front().get(); }
        return waiting_.empty() ? nullptr : waiting_.front().get();
    }

private:
    struct sink_piece {
        xdr::bytes memory;
        std::uint32_t lkey;
    };
    /// Where one Read chunk lands. It is empty until all of that is registered.
    using sink = boost::container::small_vector<sink_piece, 1>;

    void on_retired() override;
    [[nodiscard]] bool wait_out(std::error_code shortage, std::size_t size);
    [[nodiscard]] std::error_code choose_sinks(const received_call& call);
    [[nodiscard]] std::error_code register_sink(std::span<const xdr::bytes> pieces, sink& made);
    [[nodiscard]] xdr::buffer ask_application(const received_call& call, const read_chunk& chunk) const;
    [[nodiscard]] bool can_fill(const xdr::bytes& piece) const noexcept;
    void post_reads(received_call& call);
    static void hand_over(const sink& target, const read_chunk& chunk, xdr::message& to);

    const channel_context& context_;
    const serving_options& options_;
    rdma_link& link_;
    queue_pair& qp_;
    send_ring& ring_;
    counters& counts_;
    const credit_grant& grant_;
    receiver on_done_;
    const reply_channel::callee* callee_ = nullptr;
    /// On iWARP cards the peer can write to a sink's arena at any time, so that arena holds only what it has sent.
    bool peer_can_rewrite_;
    xdr::pool memory_;
    std::size_t fetching_bytes_ = 0;
    std::size_t calls_behind_ = 0;
    task go_on_;
    claim room_;
    /// Since when the first waiting call has found no memory.
    std::optional<time_point> shortage_since_;
    std::unique_ptr<timer> last_try_;
    std::vector<sink> sinks_;  // These are that call's.
    fifo<std::unique_ptr<received_call>> waiting_;
    fifo<std::unique_ptr<received_call>> fetching_;
};

}  // namespace rpcrdma::detail
