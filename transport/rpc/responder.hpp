#pragma once
/// The serving side of RPC on one connection, on any transport: hands each call to its handler, or refuses it (RFC
/// 5531, section 9). Linux's counterpart is svc_process(). rdma/rdma_responder has the part that is particular to RDMA.
///
/// Owns: the connection's mailbox, through which replies come back, and a requester for a server's callbacks.
/// Invariant: each call is refused here or goes to exactly one handler, whose exception costs only that call.
/// Ends: with its channel. Requests that are still out then answer into the closed mailbox.

#include "transport/rpc/mailbox.hpp"
#include "transport/rpc/requester.hpp"
#include "transport/rpc/reservation_queue.hpp"
#include "transport/rpc/service_table.hpp"

namespace rpcrdma::detail {

class responder final : reply_channel::callee, mailbox::connection {
public:
    /// All that it is given must outlive it. A client has no account.
    responder(channel_context& context, channel& open, const service_table& services, link_role role, std::uint64_t id,
              std::shared_ptr<account> charged = {});
    responder(const responder&) = delete;
    responder& operator=(const responder&) = delete;
    ~responder() { mailbox_->close(); }

    [[nodiscard]] std::uint64_t id() const noexcept override { return mailbox_->id(); }
    [[nodiscard]] void* user_data() const noexcept override { return mailbox_->user_data(); }
    [[nodiscard]] const log_sink& sink() const noexcept override { return log_; }
    void close() noexcept override { channel_.close(errc::closed); }
    /// See reply_channel::drain().
    void drain() noexcept {
        mailbox_->stop_closing_for_drops();
        replies_.drain();
    }
    [[nodiscard]] bool owes_replies() const noexcept { return mailbox_->running() > 0 || replies_.is_sending(); }
    [[nodiscard]] std::error_code call_back(const std::shared_ptr<callback>& made) noexcept override;
    void reserve(request& call, std::size_t bytes, request_handler& then) override;
    /// Ends the callbacks and reservations that were still waiting, once the channel has closed.
    void finish() noexcept;

private:
    void on_call(std::unique_ptr<incoming_call>&& call) override;
    void encode_refusal(incoming_call& call, call_fault fault) const;
    void run(const request_handler& handler, std::unique_ptr<incoming_call>&& call);
    void resume(const request_handler& then, request call) noexcept;
    void log_exception(const call_target& target) const noexcept;

    channel_context& context_;
    channel& channel_;
    link_role role_;
    reply_channel& replies_;
    const service_table& services_;
    const log_sink& log_;
    std::shared_ptr<mailbox> mailbox_;
    std::unique_ptr<requester> callbacks_;  // It is made for the first callback.
    std::shared_ptr<account> account_;
    std::unique_ptr<reservation_queue> reservations_;  // It is made for the first reservation.
};

}  // namespace rpcrdma::detail
