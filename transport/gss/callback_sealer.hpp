#pragma once

#include "transport/gss/established_context.hpp"
#include "transport/rpc/call_sealer.hpp"

namespace rpcrdma::detail::gss {

/// Protects the callbacks of one connection in a context that its client has made. See request::protect_callbacks().
class callback_sealer final : public call_sealer {
public:
    /// An empty `handle` stands for the context's own.
    callback_sealer(std::shared_ptr<established_context> in, security level, xdr::bytes handle,
                    xdr::pool memory) noexcept
        : context_{std::move(in)},
          protection_{service_of(level)},
          handle_{std::move(handle)},
          memory_{std::move(memory)} {}

    /// Hears of the context of each call that is verified on the connection, and so follows a client that renews.
    void follow(const std::shared_ptr<established_context>& used) noexcept;

    /// This allows for any level, since the next sealer may get a callback that was bounded by this one.
    [[nodiscard]] std::uint32_t wrapping_bytes() const noexcept override { return max_wrapping_bytes; }
    [[nodiscard]] bool get_ready() noexcept override { return true; }
    [[nodiscard]] xdr::buffer arguments_of(const xdr::buffer& bare) const override;
    [[nodiscard]] std::unique_ptr<transmission> seal(std::uint32_t xid, const call_target& target,
                                                     const xdr::buffer& arguments, xdr::encoder& out) override;

private:
    std::shared_ptr<established_context> context_;
    service protection_;
    xdr::bytes handle_;
    xdr::pool memory_;
};

}  // namespace rpcrdma::detail::gss
