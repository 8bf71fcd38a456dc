#include "rpcrdma/src/header.hpp"
#include "transport/rpc/mailbox.hpp"
#include "transport/support/log.hpp"

#include <rpcrdma/peer.hpp>

namespace rpcrdma {
namespace {

std::size_t room_within(std::uint32_t threshold, const detail::mailbox& box) noexcept {
    return threshold == 0 ? box.max_message_bytes() : threshold - detail::min_header_bytes;
}

}  // namespace

detail::callback::callback(std::uint32_t number, const reply_bound& bound, const call_options& chosen)
    : procedure{number},
      options{chosen},
      credential{chosen.credential != nullptr ? *chosen.credential : opaque_auth{}},
      verifier{chosen.verifier != nullptr ? *chosen.verifier : opaque_auth{}},
      into{chosen.into.begin(), chosen.into.end()} {
    options.bound = bound;
    options.into = into;
    if (chosen.credential != nullptr) { options.credential = &credential; }
    options.verifier = &verifier;
}

std::uint64_t peer::id() const noexcept { return mailbox_->id(); }
const connection_info& peer::connection() const noexcept { return mailbox_->info(); }
std::size_t peer::executor_index() const noexcept { return mailbox_->executor_index(); }
std::shared_ptr<void> peer::user_data() const noexcept { return mailbox_->shared_user_data(); }
std::size_t peer::max_call_bytes() const noexcept { return room_within(connection().inline_send_bytes, *mailbox_); }
std::size_t peer::max_reply_bytes() const noexcept { return room_within(connection().inline_receive_bytes, *mailbox_); }

void peer::close() const {
    mailbox_->visit([](detail::mailbox::connection* open) {
        if (open != nullptr) { open->close(); }
    });
}

void peer::on_close(std::function<void()> event) const { mailbox_->on_close(std::move(event)); }

std::error_code peer::backchannel_error() const noexcept { return mailbox_->backchannel_error(); }

void peer::on_backchannel_down(std::function<void(std::error_code)> event) const {
    mailbox_->on_backchannel_down(std::move(event));
}

void peer::start(std::shared_ptr<detail::callback> made) const {
    mailbox_->visit([made = std::move(made)](detail::mailbox::connection* open) {
        detail::call_outcome refused{
            .error = open == nullptr ? errc::closed_unsent : made->arguments.error(), .header = {}, .results = {}};
        if (!refused.error) { refused.error = open->call_back(made); }
        if (!refused.error) { return; }
        const log_sink nowhere;  // The log may have gone with the connection.
        detail::run_callback(open != nullptr ? open->sink() : nowhere, "the completion of a callback",
                             [&] { made->on_done(refused); });
    });
}

}  // namespace rpcrdma
