#include "transport/rpc/mailbox.hpp"
#include "transport/support/guard.hpp"
#include "transport/support/trace.hpp"

#include <rpcrdma/request.hpp>

#include <stdexcept>

namespace rpcrdma {
namespace {

using detail::accept_status;

accept_status status_for(std::error_code cause) noexcept {
    if (cause == errc::program_unavailable) { return accept_status::program_unavailable; }
    if (cause == errc::procedure_unavailable) { return accept_status::procedure_unavailable; }
    const bool garbage = cause == errc::garbage_arguments || cause.category() == xdr::error_category();
    return garbage ? accept_status::garbage_arguments : accept_status::system_error;
}

/// An earlier try may have thrown half way.
xdr::encoder& start_reply(detail::incoming_call& call) noexcept {
    call.reply.reset();
    return call.reply;
}

}  // namespace

std::uint32_t request::xid() const { return call().header.xid; }
std::uint32_t request::program() const { return call().header.target.program; }
std::uint32_t request::version() const { return call().header.target.version; }
std::uint32_t request::procedure() const { return call().header.target.procedure; }
const opaque_auth& request::credential() const { return call().header.credential; }
const opaque_auth& request::verifier() const { return call().header.verifier; }
const connection_info& request::connection() const { return detail::mailbox::of(call()).info(); }
peer request::peer() const { return rpcrdma::peer{detail::mailbox::of(call()).shared_from_this()}; }
std::chrono::steady_clock::time_point request::arrived_by() const { return call().arrived_by; }
void* request::user_data() const { return detail::mailbox::of(call()).user_data(); }
void request::set_user_data(std::shared_ptr<void> data) { detail::mailbox::of(call()).set_user_data(std::move(data)); }
const xdr::message& request::arguments() const { return call().message; }

security request::security() const {
    if (call().sealer) { return call_->sealer->level(); }
    return call_->header.credential.flavor == auth_flavor::sys ? security::sys : security::none;
}

const principal* request::principal() const { return call().sealer ? &call_->sealer->caller() : nullptr; }

bool request::is_abandoned() const {
    detail::incoming_call& held = call();
    if (detail::mailbox::of(held).is_closed() && !(held.observer && held.observer->is_awaited())) {
        held.abandoned = true;
    }
    return held.abandoned;
}

std::size_t request::max_results_bytes() const {
    const std::size_t header_bytes = detail::max_reply_header_bytes(auth_flavor::none) +
                                     xdr::padded(call().reply_verifier.body.size()) +
                                     (call_->sealer ? call_->sealer->overhead() : 0);
    const std::size_t room = call().max_reply_bytes();
    return room - std::min(room, header_bytes);
}

std::size_t request::write_chunks() const { return call().write_chunks(); }

std::optional<std::size_t> request::write_chunk_bytes(std::size_t index) const {
    return call().write_chunk_bytes(index);
}

void request::reserve(std::size_t bytes, std::function<void(request)> then) {
    if (!then) { throw std::invalid_argument{"rpcrdma::request: reserve() needs a function"}; }
    const std::shared_ptr<detail::mailbox> box = detail::mailbox::of(call()).shared_from_this();
    if (box->is_inside_handler()) {
        box->owner().reserve(*this, bytes, then);
        return;
    }
    box->visit([held = std::make_shared<request>(std::move(*this)), bytes,
                next = std::move(then)](detail::mailbox::connection* open) mutable {
        // An exception leaves the request to send SYSTEM_ERR as it ends.
        static_cast<void>(detail::catching([&] {
            if (open != nullptr) {
                open->reserve(*held, bytes, next);
            } else {
                next(std::move(*held));
            }
            return std::error_code{};
        }));
    });
}

const xdr::pool& request::memory() const { return detail::mailbox::of(call()).memory(); }

void request::on_delivery(std::function<void(std::error_code)> then) {
    if (!then) { throw std::invalid_argument{"rpcrdma::request: on_delivery() needs a function"}; }
    if (call().notice) { throw std::logic_error{"rpcrdma::request: on_delivery() has been called already"}; }
    call_->notice =
        std::make_unique<detail::delivery_notice>(detail::mailbox::of(*call_).shared_from_this(), std::move(then));
}

void request::set_verifier(opaque_auth verifier) { call().reply_verifier = std::move(verifier); }

void request::fail(std::error_code cause) {
    call().started = {};  // Procedures that do not exist must not fill the table of latencies.
    detail::encode_accepted(start_reply(call()), xid(), call().reply_verifier, status_for(cause));
    send();
}

void request::fail(version_range served) {
    call().started = {};
    detail::encode_program_mismatch(start_reply(call()), xid(), call().reply_verifier, served);
    send();
}

void request::deny(auth_status reason) {
    detail::encode_auth_error(start_reply(call()), xid(), reason);
    send();
}

void request::drop() {
    call().dropped = errc::request_dropped;
    send();
}

detail::incoming_call& request::call() const {
    if (call_ == nullptr) [[unlikely]] {
        throw std::logic_error{"rpcrdma::request: it has been answered or moved from"};
    }
    return *call_;
}

xdr::encoder& request::start_results() {
    xdr::encoder& out = start_reply(call());
    detail::encode_accepted(out, call_->header.xid, call_->reply_verifier, accept_status::success);
    return out;
}

void request::send() noexcept {
    RPCRDMA_TRACE(call_answered, call_->header.xid, call_->header.target.procedure);
    detail::mailbox::return_call(detail::request_access::take(std::move(*this)));
}

void request::give_up() noexcept {
    try {
        if (call_->abandoned) {
            call_->dropped = errc::request_dropped;
        } else {
            call_->encode_system_error(call_->header.xid);
        }
    } catch (...) { call_->dropped = detail::caught_error(); }
    send();
}

}  // namespace rpcrdma
