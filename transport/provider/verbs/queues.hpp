#pragma once

#include "transport/provider/verbs/rkey_table.hpp"
#include "transport/support/fifo.hpp"

namespace rpcrdma::detail::verbs {

/// A device's QP and the one CQ that its send and receive queues share. Translates our work requests to verbs, and its
/// work completions back.
class queues {
public:
    /// The QP belongs to `id`, which must outlive it.
    static result<std::unique_ptr<queues>> create(rdma_cm_id& id, ibv_pd& pd, const queue_sizes& wanted,
                                                  unsigned vector, const device_class& kind);

    queues(rdma_cm_id& id, const device_class& kind) noexcept;
    queues(const queues&) = delete;
    queues& operator=(const queues&) = delete;
    ~queues();

    [[nodiscard]] const queue_sizes& granted() const noexcept { return granted_; }
    /// Returns the completion channel's descriptor, which is readable after arm() once something has completed.
    [[nodiscard]] int descriptor() const noexcept { return channel_->fd; }

    [[nodiscard]] std::error_code post(std::span<const work_request> chain, rkey_table& rkeys);
    [[nodiscard]] std::error_code post(std::span<const receive_request> batch);
    [[nodiscard]] std::size_t poll(std::span<completion> out) noexcept;
    /// Returns whether something has completed already, for which no event will come.
    [[nodiscard]] bool arm() noexcept;
    /// After an error the descriptor may stay readable.
    [[nodiscard]] std::error_code acknowledge_event() const noexcept;
    /// Returns the error of the first failed request that poll() has seen.
    [[nodiscard]] std::error_code failure() const noexcept { return failure_; }
    /// Moves the QP to the error state, so that the device starts no more work.
    void stop() const noexcept;

private:
    static constexpr std::size_t poll_batch = 32;

    void describe(const work_request& work, ibv_send_wr& request, ibv_sge* sges) const noexcept;
    [[nodiscard]] std::optional<completion> translate(const ibv_wc& done) noexcept;
    void fetch() noexcept;

    rdma_cm_id& id_;
    bool is_siw_;
    unsigned invalidation_flags_;
    completion_channel_handle channel_;
    completion_queue_handle cq_;
    queue_sizes granted_;

    std::vector<ibv_send_wr> sends_;
    std::vector<ibv_recv_wr> receives_;
    std::vector<ibv_sge> sges_;
    std::array<ibv_wc, poll_batch> polled_{};
    std::span<const ibv_wc> unread_;
    fifo<std::uint64_t> open_reads_;
    std::uint64_t completed_below_ = 0;
    std::uint64_t reported_below_ = 0;
    std::error_code failure_;
};

}  // namespace rpcrdma::detail::verbs
