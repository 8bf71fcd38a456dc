#pragma once
/// What the end that answers does with a call in a context: a server with its clients' calls, and a client with
/// callbacks (RFC 2203, section 5.3.3).

#include "transport/gss/established_context.hpp"
#include "transport/rpc/call_sealer.hpp"
#include "transport/rpc/incoming_call.hpp"
#include "transport/rpc/service_table.hpp"

namespace rpcrdma::detail::gss {

/// The one kind of reply_sealer.
class verified_call final : public reply_sealer {
public:
    verified_call(std::shared_ptr<established_context> in, const credential& call, security level) noexcept
        : context_{std::move(in)}, call_{.sequence = call.sequence, .protection = call.protection}, level_{level} {}

    [[nodiscard]] const std::shared_ptr<established_context>& context() const noexcept { return context_; }
    [[nodiscard]] security level() const noexcept override { return level_; }
    [[nodiscard]] const principal& caller() const noexcept override { return context_->other_end; }
    [[nodiscard]] std::size_t overhead() const noexcept override {
        return max_verifier_bytes + wrapping_bytes_of(call_.protection);
    }
    void seal(incoming_call& call) override;

private:
    std::shared_ptr<established_context> context_;
    credential call_;
    security level_;
};

/// Returns the call's credential, or refuses the call.
[[nodiscard]] std::optional<credential> claim_of(request& call);

enum class verdict : std::uint8_t {
    sound,         ///< The call now has plain arguments, and a verified_call.
    answered,      ///< The call has been refused or discarded.
    context_ended  ///< The call has been answered, and its context is to be forgotten.
};

/// Takes a call that does not ask for a new context, on its loop. `context` is the one that it names, or null.
[[nodiscard]] verdict verify(request& call, const credential& claimed,
                             const std::shared_ptr<established_context>& context);

/// Runs the call's handler, or refuses the call. Procedure 0 is open to every level (RFC 2623, section 2.3.1).
void dispatch(request call, bool is_strong_enough, const service_table& services);

}  // namespace rpcrdma::detail::gss
