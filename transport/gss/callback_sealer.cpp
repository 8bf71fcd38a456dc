#include "transport/gss/callback_sealer.hpp"

#include "transport/gss/sealed_transmission.hpp"
#include "transport/gss/verification.hpp"

#include <stdexcept>

namespace rpcrdma {
namespace detail::gss {

void callback_sealer::follow(const std::shared_ptr<established_context>& used) noexcept {
    if (used != context_ && handle_.empty() && used->other_end.name == context_->other_end.name) { context_ = used; }
}

std::unique_ptr<call_sealer::transmission> callback_sealer::seal(std::uint32_t xid, const call_target& target,
                                                                 const xdr::buffer& arguments, xdr::encoder& out) {
    if (connection_.now() >= context_->expiry) {
        out.fail(errc::kerberos_failed);
        return nullptr;
    }
    // The client refuses the last number, and makes a new context.
    const auto sequence = static_cast<std::uint32_t>(std::min<std::uint64_t>(context_->next_sequence++, max_sequence));
    auto made = std::make_unique<sealed_transmission>(
        context_->keys,
        credential{
            .sequence = sequence, .protection = protection_, .handle = handle_.empty() ? context_->handle : handle_},
        connection_.memory());
    made->encode(xid, target, arguments, out);
    return made;
}

}  // namespace detail::gss

void request::protect_callbacks(rpcrdma::security level, std::span<const std::byte> handle) {
    namespace gss = detail::gss;
    if (!call().sealer) { throw std::invalid_argument{"protecting callbacks: the call was not made under Kerberos"}; }
    if (!gss::is_kerberos(level)) {
        throw std::invalid_argument{"protecting callbacks: the level is not one of Kerberos's"};
    }
    if (handle.size() > gss::max_handle_bytes) {
        throw std::invalid_argument{"protecting callbacks: a handle has at most 380 bytes"};
    }
    detail::mailbox& box = detail::mailbox::of(*call_);
    box.visit([sealer = std::make_shared<gss::callback_sealer>(
                   static_cast<gss::verified_call&>(*call_->sealer).context(), level, xdr::bytes::copy_of(handle),
                   box)](detail::mailbox::connection* open) {
        if (open != nullptr) { open->callback_sealer = sealer; }
    });
}

}  // namespace rpcrdma
