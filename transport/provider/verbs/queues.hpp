#pragma once

#include "transport/provider/verbs/poll_group.hpp"
#include "transport/provider/verbs/rkey_table.hpp"
#include "transport/support/fifo.hpp"

namespace rpcrdma::detail::verbs {

/// A device's QP in its poll group. Translates our work requests to verbs, and its work completions back.
class queues final : poll_group::member {
public:
    /// The QP is going to belong to `id`, which must outlive it.
    queues(rdma_cm_id& id, std::shared_ptr<poll_group> group, const device_class& kind) noexcept;
    queues(const queues&) = delete;
    queues& operator=(const queues&) = delete;
    /// After close(), this may run on any thread.
    ~queues();

    /// `wanted` fits the device. After a failure it may be tried again with no deeper queues, and keeps its CQ.
    [[nodiscard]] std::error_code create_qp(const std::shared_ptr<domain>& pd, const queue_sizes& wanted);
    [[nodiscard]] const queue_sizes& granted() const noexcept { return granted_; }

    [[nodiscard]] std::error_code post(std::span<const work_request> chain, rkey_table& rkeys);
    [[nodiscard]] std::error_code post(std::span<const receive_request> batch);
    /// With `is_last`, it returns nothing only if the CQ has nothing more of ours.
    [[nodiscard]] std::size_t poll(std::span<completion> out, bool is_last) noexcept;
    [[nodiscard]] std::span<const std::byte> shared_message(const completion& done) const noexcept {
        return shared_receives_->buffer(static_cast<std::uint32_t>(done.id)).first(done.length);
    }
    /// Has `on_ready` run once something completes. Returns false instead if something has already.
    [[nodiscard]] bool arm(task& on_ready) noexcept;
    /// For a caller that has been woken, and is not going to poll yet. The others of its group rely on it to arm.
    void pass() noexcept { group_->arm(); }
    /// The caller is going to keep polling.
    void disarm() noexcept;
    /// Returns the error of the first failed request, once poll() has returned all that came before it.
    [[nodiscard]] std::error_code failure() const noexcept { return completed_.empty() ? failure_ : std::error_code{}; }

    /// Returns the device's own reason for a connection that seems to have been closed by the peer, if it has one.
    [[nodiscard]] std::error_code explain_closing() noexcept;

    /// Has a peer whose Send finds no shared Receive try again soon. Call it once the QP is connected.
    void shorten_rnr_wait() const noexcept;
    void trim() noexcept { completed_.shrink(); }
    /// Moves the QP to the error state, so that the device starts no more work.
    void stop() const noexcept;
    /// Leaves the poll group, and destroys the QP unless another thread is still using it.
    void close(bool is_in_use) noexcept;

private:
    void on_completion(const ibv_wc& done, bool is_shared_receive) noexcept override;
    void on_failure(std::error_code cause) noexcept override;
    [[nodiscard]] const ibv_qp* qp() const noexcept override { return id_.qp; }
    [[nodiscard]] task* wake() noexcept override { return std::exchange(on_ready_, nullptr); }

    void describe(const work_request& work, ibv_send_wr& request, ibv_sge* sges) const noexcept;
    [[nodiscard]] std::optional<completion> translate(const ibv_wc& done) noexcept;
    void set_polling(bool polls) noexcept;
    void give_back_lent() noexcept;

    rdma_cm_id& id_;
    bool is_siw_;
    unsigned invalidation_flags_;
    std::shared_ptr<poll_group> group_;  // It is null after close().
    std::shared_ptr<shared_receive_queue> shared_receives_;
    poll_group::seat seat_;
    queue_sizes granted_;

    fifo<completion> completed_;
    /// The shared Receives that the last poll() returned.
    std::vector<std::uint32_t> lent_;
    task* on_ready_ = nullptr;
    bool polls_ = false;
    fifo<std::uint64_t> open_reads_;
    std::uint64_t completed_below_ = 0;
    std::uint64_t reported_below_ = 0;
    std::error_code failure_;
    /// The failure that an event has reported, which comes after what had completed before it.
    std::error_code reported_;
};

}  // namespace rpcrdma::detail::verbs
