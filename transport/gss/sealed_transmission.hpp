#pragma once

#include "transport/gss/messages.hpp"
#include "transport/rpc/call_sealer.hpp"

namespace rpcrdma::detail::gss {

/// What the end that calls does with one transmission in a context (RFC 2203, sections 5.3.1 to 5.3.3).
class sealed_transmission : public call_sealer::transmission {
public:
    sealed_transmission(std::shared_ptr<context> keys, credential own, xdr::pool memory) noexcept
        : keys_{std::move(keys)}, credential_{std::move(own)}, memory_{std::move(memory)} {}

    [[nodiscard]] std::uint32_t sequence() const noexcept { return credential_.sequence; }
    void encode(std::uint32_t xid, const call_target& target, const xdr::buffer& arguments, xdr::encoder& out) const;
    /// It never asks for a new context, which only a client can make.
    [[nodiscard]] bool open(call_outcome& outcome) override;

private:
    std::shared_ptr<context> keys_;
    credential credential_;
    xdr::pool memory_;
};

}  // namespace rpcrdma::detail::gss
