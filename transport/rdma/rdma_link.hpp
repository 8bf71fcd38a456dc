#pragma once
/// A queue pair (QP) from its first step to its last: sizing its queues, private-data negotiation, polling its CQ, one
/// flush in each turn, resting while idle, and closing. It knows nothing of what the messages mean. Linux's counterpart
/// is verbs.c.
///
/// Owns: the QP and its rdma_queues, which it hands to its user once, when it opens.
/// Invariant: in each turn the Receives are posted before the Sends, and afterwards the CQ is armed or is polled again.
/// Ends: in two steps. close() stops the QP, after which nothing touches memory and nothing is awaited, so it cannot
/// hang. At the end of the turn, when no caller is left on the stack, the user hears of it.

#include "rpcrdma/src/private_data.hpp"
#include "transport/loop/stall_timer.hpp"
#include "transport/rdma/heartbeat.hpp"
#include "transport/rdma/rdma_queues.hpp"
#include "transport/rdma/role_options.hpp"
#include "transport/rpc/poll_timer.hpp"

#include <rpcrdma/connection_info.hpp>

#include <optional>

namespace rpcrdma::detail {

class rdma_link final : queue_pair::observer {
public:
    class user {
    public:
        /// The queues last as long as the link.
        virtual void on_open(rdma_queues& queues) = 0;
        /// How many completions the next turn should have at most, while the link polls.
        [[nodiscard]] virtual std::size_t max_completions() const noexcept { return SIZE_MAX; }
        virtual void on_completions(std::span<const completion> batch) = 0;
        /// See idle_timer.
        virtual void on_tick(bool was_used) noexcept = 0;
        /// The user may destroy the link here.
        virtual void on_closed(std::error_code cause) noexcept = 0;

    protected:
        ~user() = default;
    };

    using opener = std::function<std::unique_ptr<queue_pair>(queue_pair::observer&)>;

    rdma_link(channel_context& context, user& events, const server_side& serving, const approach& by,
              const opener& open);
    rdma_link(const rdma_link&) = delete;
    rdma_link& operator=(const rdma_link&) = delete;
    ~rdma_link() { stop(); }

    [[nodiscard]] bool is_open() const noexcept { return stage_ == stage::open; }
    /// A link that has failed is neither open nor closed while it delivers what had arrived.
    [[nodiscard]] bool is_closed() const noexcept { return stage_ == stage::closed; }
    /// Why the link has closed.
    [[nodiscard]] std::error_code cause() const noexcept { return cause_; }
    [[nodiscard]] link_role role() const noexcept { return role_; }
    [[nodiscard]] const server_side& serving() const noexcept { return serving_; }
    /// See channel::awaited_progress() and channel::finds_dead_peer().
    [[nodiscard]] std::optional<std::uint64_t> awaited_progress() const noexcept;
    [[nodiscard]] bool finds_dead_peer() const noexcept { return heartbeat_ || qp_->caps().finds_dead_peer; }
    [[nodiscard]] const counters& counts() const noexcept { return counts_; }
    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    /// Whether we told the peer that it may invalidate our rkeys, which is all that Linux looks at.
    [[nodiscard]] bool offered_invalidation() const noexcept { return ours_.remote_invalidation; }

    /// Schedules flush() for the end of this turn, for what has been added to the queues.
    void flush_soon() noexcept {
        if (!flush_.pending() && is_open()) { context_.event_loop.defer(flush_); }
    }
    /// Posts what has been added so far, so that the peer can start on it. The flush still has to follow.
    void post_now();
    /// Logs, once, how much locked memory the connection needs with a call of that much data.
    void explain_memlock(std::size_t data_bytes) noexcept;

    void close(std::error_code cause) noexcept;
    /// Stops the QP, and tells nobody.
    void stop() noexcept;

private:
    enum class stage : std::uint8_t { resolving, establishing, open, failed, closed };

    void on_resolved() override { guarded(*this, &rdma_link::establish, &rdma_link::close); }
    void on_established() override { guarded(*this, &rdma_link::open, &rdma_link::close); }
    void on_ready() override { guarded(*this, &rdma_link::poll, &rdma_link::close); }
    void on_failed(std::error_code cause) override;

    void on_connect_timeout() noexcept;
    void establish();
    [[nodiscard]] std::uint32_t offered_receive_bytes() const noexcept;
    [[nodiscard]] result<queue_sizes> create_queues(queue_sizes wanted);
    void open();
    void poll();
    std::size_t deliver_batch();
    void drain();
    void flush();
    void book_receives() noexcept;
    [[nodiscard]] bool on_tick(bool was_used) noexcept;
    void on_beat(std::error_code failure) noexcept;
    void finish_closing() noexcept;

    channel_context& context_;
    user& events_;
    server_side serving_;
    link_role role_;
    stage stage_ = stage::resolving;
    /// Whether more has come than one batch, or may come soon enough to be worth polling for.
    bool poll_again_ = false;
    bool armed_ = false;
    bool explained_memlock_ = false;
    /// The most memory that the Receives and the Sends take. It is known from establish() on.
    std::size_t queue_bytes_ = 0;
    poll_timer busy_;
    std::error_code cause_;
    private_data ours_;
    connection_info info_;
    counters counts_;

    level receives_level_{serving_.charged, memory_use::receives};
    std::unique_ptr<queue_pair> qp_;
    std::optional<rdma_queues> queues_;
    std::optional<heartbeat> heartbeat_;
    std::array<completion, 64> batch_;  // This is the connection's quantum of calls.
    time_point began_ = context_.event_loop.now();
    std::unique_ptr<timer> connect_timer_;
    stall_timer stall_{context_.event_loop, context_.options.stall_timeout, [this] { close(errc::peer_stalled); }};
    idle_timer idle_{context_.event_loop, [this](bool was_used) { return on_tick(was_used); }};
    task poll_{[this] { guarded(*this, &rdma_link::poll, &rdma_link::close); }};
    task flush_{[this] { guarded(*this, &rdma_link::flush, &rdma_link::close); }};
    task finish_closing_{[this] { finish_closing(); }};
};

}  // namespace rpcrdma::detail
