#pragma once

#include "transport/src/mailbox.hpp"

#include <rpcrdma/request.hpp>

#include <vector>

namespace rpcrdma::detail {

/// Who serves what. It does not change while calls are served, and is then safe to use from any thread.
class service_table {
public:
    /// Throws std::invalid_argument for an empty handler, or a version that is served already.
    void add(std::uint32_t program, std::uint32_t version, request_handler handler);
    /// Null if there is none.
    [[nodiscard]] const request_handler* find(std::uint32_t program, std::uint32_t version) const noexcept;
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

    std::vector<service> services_;
    std::atomic<bool> withdrawn_ = false;
};

/// The server's side of RPC on one connection: hands each call to its handler, or refuses it (RFC 5531, section 9).
class responder final : reply_channel::callee {
public:
    /// All that it is given must outlive it.
    responder(loop& home, channel& open, const service_table& services, const log_sink& log);
    responder(const responder&) = delete;
    responder& operator=(const responder&) = delete;
    ~responder() { mailbox_->close(); }

private:
    void on_call(std::unique_ptr<incoming_call> call) override;
    void encode_refusal(incoming_call& call, call_fault fault) const;
    void run(const request_handler& handler, std::unique_ptr<incoming_call> call);

    reply_channel& replies_;
    const service_table& services_;
    const log_sink& log_;
    std::shared_ptr<mailbox> mailbox_;
};

}  // namespace rpcrdma::detail
