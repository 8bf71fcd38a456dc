#pragma once

#include "transport/gss/established_context.hpp"
#include "transport/rpc/call_sealer.hpp"
#include "transport/rpc/mailbox.hpp"

namespace rpcrdma::detail::gss {

/// Protects the callbacks of one connection in a context that its client has made. See request::protect_callbacks().
class callback_sealer final : public call_sealer {
public:
    /// An empty `handle` stands for the context's own. It is used only while `connection` is open.
    callback_sealer(std::shared_ptr<established_context> in, security level, xdr::bytes handle,
                    const mailbox& connection) noexcept
        : context_{std::move(in)},
          protection_{service_of(level)},
          handle_{std::move(handle)},
          connection_{connection} {}

    /// Hears of the context of each call that is verified on the connection, and so follows a client that renews.
    void follow(const std::shared_ptr<established_context>& used) noexcept;

    [[nodiscard]] std::uint32_t wrapping_bytes() const noexcept override { return wrapping_bytes_of(protection_); }
    [[nodiscard]] bool get_ready() noexcept override { return true; }
    [[nodiscard]] std::unique_ptr<transmission> seal(std::uint32_t xid, const call_target& target,
                                                     const xdr::buffer& arguments, xdr::encoder& out) override;

private:
    std::shared_ptr<established_context> context_;
    service protection_;
    xdr::bytes handle_;
    const mailbox& connection_;
};

}  // namespace rpcrdma::detail::gss
