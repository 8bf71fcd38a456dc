#pragma once

#include "transport/src/mailbox.hpp"
#include "transport/src/requester.hpp"

#include <rpcrdma/request.hpp>

#include <list>

namespace rpcrdma::detail {

/// Who serves what. While it does not change, it is safe to use from any thread.
class service_table {
public:
    /// Throws std::invalid_argument for an empty handler, or a version that is served already.
    void add(std::uint32_t program, std::uint32_t version, request_handler handler);
    /// For whatever add() has not named. Throws std::invalid_argument for an empty handler, or a second.
    void add_others(request_handler handler);
    [[nodiscard]] bool empty() const noexcept { return services_.empty() && !others_; }
    /// Null if there is none.
    [[nodiscard]] const request_handler* find(std::uint32_t program, std::uint32_t version) const noexcept {
        for (const service& each : services_) {
            if (each.program == program && each.version == version) { return &each.handler; }
        }
        return others_ ? &others_ : nullptr;
    }
    [[nodiscard]] std::optional<version_range> versions_of(std::uint32_t program) const noexcept;

    /// From now on no handler is started. Safe from any thread.
    void withdraw() noexcept { withdrawn_.store(true, std::memory_order_relaxed); }
    [[nodiscard]] bool withdrawn() const noexcept { return withdrawn_.load(std::memory_order_relaxed); }

private:
    struct service {
        std::uint32_t program;
        std::uint32_t version;
        request_handler handler;
    };

    std::list<service> services_;  // A client's handler may add another.
    request_handler others_;
    std::atomic<bool> withdrawn_ = false;
};

/// The serving side of RPC on one connection: hands each call to its handler, or refuses it (RFC 5531, section 9).
class responder final : reply_channel::callee {
public:
    /// All that it is given must outlive it.
    responder(channel_context& context, channel& open, const service_table& services, link_role role, std::uint64_t id);
    responder(const responder&) = delete;
    responder& operator=(const responder&) = delete;
    ~responder() { mailbox_->close(); }

    [[nodiscard]] std::uint64_t id() const noexcept { return mailbox_->id(); }
    [[nodiscard]] const log_sink& sink() const noexcept { return log_; }
    void close() noexcept { channel_.close(errc::closed); }
    /// As reply_channel::drain().
    void drain() noexcept {
        mailbox_->stop_closing_for_drops();
        replies_.drain();
    }
    [[nodiscard]] bool owes_replies() const noexcept { return mailbox_->running() > 0 || replies_.is_sending(); }
    /// After an error its `on_done` is the caller's to run.
    [[nodiscard]] std::error_code call_back(const std::shared_ptr<callback>& made) noexcept;
    /// Once the channel has closed: ends the calls back that were still waiting.
    void finish() noexcept;

private:
    void on_call(std::unique_ptr<incoming_call>&& call) override;
    void encode_refusal(incoming_call& call, call_fault fault) const;
    void run(const request_handler& handler, std::unique_ptr<incoming_call>&& call);

    channel_context& context_;
    channel& channel_;
    link_role role_;
    reply_channel& replies_;
    const service_table& services_;
    const log_sink& log_;
    std::shared_ptr<mailbox> mailbox_;
    std::unique_ptr<requester> callbacks_;  // Made for the first.
};

}  // namespace rpcrdma::detail
