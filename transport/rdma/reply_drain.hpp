#pragma once

#include "transport/rdma/rdma_link.hpp"

namespace rpcrdma::detail {

/// Tells a server that shuts down whether its replies have reached the peer's host.
///
/// Nothing tells of an unsignaled Send, and on iWARP a completion means only that TCP has taken the data (RFC 5040,
/// section 5.5). So unless the provider knows, this posts an RDMA Read of no bytes, which the peer's device answers
/// only after all that came before it.
class reply_drain final : send_ring::waiter {
public:
    reply_drain(rdma_link& link, rdma_queues& queues) noexcept
        : link_{link}, qp_{queues.qp}, ring_{queues.ring}, counts_{queues.counts} {}

    [[nodiscard]] bool has_begun() const noexcept { return has_begun_; }
    /// May be called again.
    void begin() noexcept;
    /// Notes each reply, whether or not it could be sent.
    void on_reply() noexcept {
        if (!link_.is_open()) [[unlikely]] { lost_reply_ = true; }
        if (has_begun_) [[unlikely]] {
            was_idle_ = false;
            post_read();
        }
    }
    [[nodiscard]] bool is_sending() const noexcept;

private:
    [[nodiscard]] std::uint64_t replies_made() const noexcept;
    void post_read() noexcept;
    void on_retired() override { --open_reads_; }

    rdma_link& link_;
    queue_pair& qp_;
    send_ring& ring_;
    const counters& counts_;
    bool has_begun_ = false;
    /// No reply was known to be under way when the drain began, and none has been made since.
    bool was_idle_ = false;
    bool lost_reply_ = false;
    std::uint32_t open_reads_ = 0;
    /// How many replies the last Read came after.
    std::uint64_t covered_replies_ = 0;
};

}  // namespace rpcrdma::detail
