#pragma once

#include "rpcrdma/src/private_data.hpp"
#include "transport/src/guard.hpp"
#include "transport/src/poll_timer.hpp"
#include "transport/src/rdma_channel.hpp"
#include "transport/src/receive_queue.hpp"
#include "transport/src/sender.hpp"
#include "transport/src/stall_timer.hpp"

#include <optional>

namespace rpcrdma::detail {

/// A queue pair from its first step to its last: sizing, negotiation, polling, one post for each turn, and closing.
///
/// Closing has two steps. close() stops the device, after which nothing touches memory and nothing is awaited, so it
/// cannot hang. At the end of the turn, when no caller is left on the stack, the user hears of it.
class rdma_link final : queue_pair::observer {
public:
    class user {
    public:
        virtual void on_open() = 0;
        /// It passes them to deliver().
        virtual void on_completions(std::span<const completion> batch) = 0;
        /// It may destroy the link.
        virtual void on_closed(std::error_code cause) noexcept = 0;

    protected:
        ~user() = default;
    };

    using opener = std::function<std::unique_ptr<queue_pair>(queue_pair::observer&)>;

    rdma_link(channel_context& context, user& events, link_role role, transport kind, const opener& open);
    rdma_link(const rdma_link&) = delete;
    rdma_link& operator=(const rdma_link&) = delete;
    ~rdma_link() { stop(); }

    [[nodiscard]] bool is_open() const noexcept { return stage_ == stage::open; }
    /// Why it has closed.
    [[nodiscard]] std::error_code cause() const noexcept { return cause_; }
    [[nodiscard]] link_role role() const noexcept { return role_; }
    [[nodiscard]] channel_context& context() const noexcept { return context_; }
    [[nodiscard]] counters& tally() noexcept { return tally_; }
    [[nodiscard]] const counters& tally() const noexcept { return tally_; }
    [[nodiscard]] const connection_info& info() const noexcept { return info_; }
    /// Our limit on the calls that we make, and on those that we take.
    [[nodiscard]] std::uint32_t credits_out() const noexcept {
        return role_ == link_role::client ? info_.credits : info_.reverse_credits;
    }
    [[nodiscard]] std::uint32_t credits_in() const noexcept {
        return role_ == link_role::client ? info_.reverse_credits : info_.credits;
    }
    /// Whether we told the peer that it may invalidate our keys, which is all that Linux looks at.
    [[nodiscard]] bool offered_invalidation() const noexcept { return ours_.remote_invalidation; }
    [[nodiscard]] queue_pair& device() const noexcept { return *device_; }
    /// This connection's alone.
    [[nodiscard]] const xdr::pool& memory() const noexcept { return memory_; }

    /// What is added through these is posted at the end of the turn, after the Receives.
    [[nodiscard]] sender& out() noexcept { return *sender_; }
    [[nodiscard]] send_ring& ring() noexcept { return *ring_; }
    void post_soon() noexcept {
        if (!settle_.pending()) { context_.home.defer(settle_); }
    }

    /// Keeps Receives for that many messages of that direction, besides those of the other.
    /// Returns for how many it can.
    std::uint32_t expect(direction way, std::uint32_t messages) {
        expected_[static_cast<std::size_t>(way)] = messages;
        const bool has_enough = receives_->available() >= expected_[0] + expected_[1] + spare_receives;
        return has_enough ? messages : refill(messages);
    }
    /// After errc::memlock_exhausted: logs, once, how much the connection needs with a call of that much data.
    void explain_memlock(std::size_t data_bytes) noexcept;
    /// Why expect() last fell short.
    [[nodiscard]] std::error_code shortage() const noexcept { return shortage_; }

    /// `on_message` gets a message and the key that it invalidated. `on_retired` hears that work has retired, and has
    /// given back the memory that it held.
    void deliver(std::span<const completion> batch, const auto& on_message, const auto& on_retired) {
        for (const completion& done : batch) {
            if (stage_ == stage::closed) { return; }
            if (done.from == completion::queue::send) {
                ring_->retire_through(done.id);
                on_retired();
            } else {
                on_message(receives_->take(done), done.invalidated);
                receives_->recycle(done);
            }
        }
    }

    void close(std::error_code cause) noexcept;
    /// Stops the device, and tells nobody.
    void stop() noexcept;

private:
    enum class stage : std::uint8_t { resolving, establishing, open, failed, closed };

    void on_resolved() override { guarded(*this, &rdma_link::establish, &rdma_link::close); }
    void on_established() override { guarded(*this, &rdma_link::open, &rdma_link::close); }
    void on_ready() override { guarded(*this, &rdma_link::poll, &rdma_link::close); }
    void on_failed(std::error_code cause) override;

    void on_connect_timeout() noexcept;
    std::uint32_t refill(std::uint32_t messages);
    void establish();
    [[nodiscard]] result<queue_sizes> create_queues(queue_sizes wanted);
    void open();
    void poll();
    std::size_t deliver_batch();
    void drain();
    void settle();
    void finish_closing() noexcept;

    channel_context& context_;
    user& events_;
    link_role role_;
    stage stage_ = stage::resolving;
    /// Whether more has come than one batch, or may come soon enough to be worth polling for.
    bool poll_again_ = false;
    bool armed_ = false;
    bool explained_memlock_ = false;
    /// What the Receives and the Sends take at most. Known from establish() on.
    std::size_t queue_bytes_ = 0;
    poll_timer busy_;
    std::array<std::uint32_t, 2> expected_{};  // By direction.
    std::error_code shortage_;
    std::error_code cause_;
    private_data ours_;
    connection_info info_;
    counters tally_;
    xdr::pool memory_;

    std::unique_ptr<queue_pair> device_;
    std::optional<receive_queue> receives_;
    std::optional<send_ring> ring_;
    std::optional<sender> sender_;
    std::array<completion, 64> batch_;
    std::unique_ptr<timer> connect_timer_;
    stall_timer stall_{context_.home, context_.options.stall_timeout, [this] { close(errc::peer_stalled); }};
    task poll_{[this] { guarded(*this, &rdma_link::poll, &rdma_link::close); }};
    task settle_{[this] { guarded(*this, &rdma_link::settle, &rdma_link::close); }};
    task finish_closing_{[this] { finish_closing(); }};
};

}  // namespace rpcrdma::detail
