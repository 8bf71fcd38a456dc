#include "transport/rpc/responder.hpp"

#include "transport/support/log.hpp"
#include "transport/support/trace.hpp"

namespace rpcrdma::detail {
namespace {

/// The timeout of a callback that names none.
constexpr std::chrono::milliseconds callback_timeout{60'000};
/// The limit for one connection, those that wait for a credit included.
constexpr std::size_t max_callbacks = 4096;
/// The call's credit stands for this much, so that small replies never wait.
constexpr std::size_t unreserved_bytes = 4096;

}  // namespace

responder::responder(channel_context& context, channel& open, const service_table& services, link_role role,
                     std::uint64_t id, std::shared_ptr<account> charged)
    : context_{context},
      channel_{open},
      role_{role},
      replies_{open.replies()},
      services_{services},
      log_{context.options.log},
      mailbox_{std::make_shared<mailbox>(context, static_cast<mailbox::connection&>(*this), open, id)},
      account_{std::move(charged)} {
    replies_.attach(*this);
    RPCRDMA_TRACE(connection_opened, id, open.info().remote.host.c_str());
}

std::error_code responder::call_back(const std::shared_ptr<callback>& made) noexcept try {
    if (role_ == link_role::client) { return errc::not_a_client; }
    if (!callbacks_) {
        const requester_settings settings{.credential = {},
                                          .timeout = callback_timeout,
                                          .max_calls = max_callbacks,
                                          .max_message_bytes = context_.options.max_message_bytes};
        callbacks_ = std::make_unique<requester>(context_.event_loop, context_.memory, settings, [] {});
        callbacks_->attach(channel_.calls());
    }
    callbacks_->seal_with(callback_sealer);
    start_call(*callbacks_, raw_procedure{made->procedure}, *made->arguments, made->options,
               [this, made](std::error_code error, reply<xdr::message> got) {
                   call_outcome outcome{error, got.header(), std::move(*got)};
                   mailbox_->on_callback_ended(error);
                   run_callback(log_, "the completion of a callback", [&] { made->on_done(outcome); });
               });
    return {};
} catch (...) { return caught_error(); }

void responder::reserve(request& call, std::size_t bytes, request_handler& then) {
    // The size is often the client's word, and a claim that can never fit holds up the others.
    bytes = std::min<std::size_t>(bytes, context_.options.max_message_bytes);
    if (bytes > unreserved_bytes) {
        if (!reservations_) {
            reservations_ = std::make_unique<reservation_queue>(account_, context_.event_loop,
                                                                std::bind_front(&responder::resume, this));
        }
        const bool has_room = reservations_->reserve(call, bytes, then);
        if (!has_room) { return; }
    }
    resume(then, std::move(call));
}

void responder::resume(const request_handler& then, request call) noexcept {
    const call_target target = request_access::peek_kept(call).header.target;
    const bool enters = !mailbox_->is_inside_handler() && !mailbox_->is_closed();
    if (enters) { mailbox_->enter_handler(); }
    try {
        then(std::move(call));
    } catch (...) { log_exception(target); }
    if (enters) { mailbox_->leave_handler(); }
}

void responder::log_exception(const call_target& target) const noexcept {
    log(log_, log_level::error, "the handler of program {} threw in procedure {}: {}", target.program, target.procedure,
        caught_text());
}

void responder::finish() noexcept {
    mailbox_->close();
    if (reservations_) { reservations_->abandon_all(); }
    if (!callbacks_) { return; }
    callbacks_->detach(channel_.calls());
    callbacks_->close();
    callbacks_->complete_refused();
}

void responder::on_call(std::unique_ptr<incoming_call>&& call) {
    const call_fault fault = take_call_header(call->message, call->header);
    const call_target& target = call->header.target;
    const request_handler* handler =
        fault == call_fault::none ? services_.find(target.program, target.version) : nullptr;
    if (services_.withdrawn()) { return; }  // The connection is about to close.
    if (handler != nullptr) {
        run(*handler, std::move(call));
    } else {
        encode_refusal(*call, fault);
        replies_.answer(std::move(call));
    }
}

[[gnu::noinline]] void responder::encode_refusal(incoming_call& call, call_fault fault) const {
    const std::uint32_t xid = call.header.xid;
    switch (fault) {
    case call_fault::wrong_rpc_version: encode_rpc_mismatch(call.reply, xid); break;
    case call_fault::bad_credential: encode_auth_error(call.reply, xid, auth_status::bad_credential); break;
    case call_fault::bad_verifier: encode_auth_error(call.reply, xid, auth_status::bad_verifier); break;
    case call_fault::garbage: encode_accepted(call.reply, xid, {}, accept_status::garbage_arguments); break;
    case call_fault::none:
        if (const auto served = services_.versions_of(call.header.target.program)) {
            encode_program_mismatch(call.reply, xid, {}, *served);
        } else {
            encode_accepted(call.reply, xid, {}, accept_status::program_unavailable);
        }
        break;
    }
}

[[gnu::always_inline]] inline void responder::run(const request_handler& handler,
                                                  std::unique_ptr<incoming_call>&& call) {
    if (!call->reply_to) {
        mailbox_->prepare();
        call->reply_to = mailbox_;
    }
    const call_target target = call->header.target;
    RPCRDMA_TRACE_3(call_arrived, call->header.xid, call->header.target.program, call->header.target.procedure);
    call->arrived_by = context_.last_input;
    mailbox_->on_start(*call);
    mailbox_->enter_handler();
    try {
        handler(request_access::make(call.release()));
    } catch (...) { log_exception(target); }
    mailbox_->leave_handler();
}

}  // namespace rpcrdma::detail
