#include "bridge.hpp"

#include "nfs4.hpp"

#include <fmt/core.h>

namespace gateway {
namespace {

using rpcrdma::errc;
using rpcrdma::request;

/// The Receives that Linux's client has for calls back when all its others are in use.
constexpr std::uint32_t max_callbacks_between_replies = 32;
/// Giving up is for whoever made the call, who then closes the connection.
constexpr std::chrono::hours no_timeout{24 * 365};

rpcrdma::client_options toward_server(const settings& chosen, std::function<void(std::error_code)> on_loss) {
    rpcrdma::client_options options{.connection = chosen.connection, .call_timeout = no_timeout};
    options.reserved_port = chosen.reserved_port;
    options.on_disconnect = std::move(on_loss);
    return options;
}

rpcrdma::call_options header_of(const request& call) {
    return {.xid = call.xid(),
            .program = call.program(),
            .version = call.version(),
            .credential = &call.credential(),
            .verifier = &call.verifier()};
}

/// Answers as the other side did.
void refuse(request& call, std::error_code error, const rpcrdma::reply_header& header) {
    if (error == errc::auth_error) { return call.deny(header.auth); }
    call.set_verifier(header.verifier);
    error == errc::version_unavailable ? call.fail(header.versions) : call.fail(error);
}

/// Whether the other side said so, as against the way there having failed.
bool is_refusal(std::error_code error) noexcept {
    return error == errc::auth_error || error == errc::program_unavailable || error == errc::version_unavailable ||
           error == errc::procedure_unavailable || error == errc::garbage_arguments || error == errc::system_error;
}

}  // namespace

bridge::bridge(const boost::asio::any_io_executor& home, rpcrdma::peer client, const settings& chosen)
    : chosen_{chosen},
      client_{std::move(client)},
      server_{home, chosen.server, 0, 0, toward_server(chosen, [this](std::error_code cause) {
                  warn("has no connection to the server", cause);
                  close();
                  client_.close();
              })} {
    server_.serve_others([this](request call) { call_back(std::move(call)); });
}

void bridge::forward(request call) {
    const binding rules = binding_of(call.program(), call.version(), call.procedure(), call.credential());
    if (rules.is_compound) {
        nfs4::fit_session(call.arguments().stream, {chosen_.connection.max_message_bytes, client_.max_call_bytes(),
                                                    client_.max_reply_bytes(), client_.connection().reverse_credits});
    }
    auto arguments = restore(call.arguments(), rules);
    if (!arguments) {
        warn(fmt::format("sent the call {:#x}, which cannot be passed on", call.xid()), arguments.error());
        return call.fail(arguments.error());
    }
    const rpcrdma::raw_procedure called{call.procedure()};
    const rpcrdma::call_options options = header_of(call);
    server_.async_call(called, std::move(*arguments), options,
                       [self = shared_from_this(), held = std::move(call),
                        rules](boost::system::error_code error, rpcrdma::reply<xdr::message> got) mutable {
                           try {
                               self->on_reply(std::move(held), rules, error, got);
                           } catch (const std::bad_alloc&) { self->server_.close(); }
                       });
}

void bridge::close() noexcept {
    server_.close();
    held_callbacks_.clear();
}

void bridge::on_reply(request call, const binding& rules, std::error_code error,
                      const rpcrdma::reply<xdr::message>& got) {
    if (is_refusal(error)) {
        refuse(call, error, got.header());
    } else if (error == errc::xid_in_use || error == errc::call_too_large || error == errc::bad_reply) {
        warn(fmt::format("gets SYSTEM_ERR for the call {:#x}", call.xid()), error);
        call.fail(errc::system_error);
    } else if (error) {
        return call.drop();  // The client sends it again.
    } else {
        const auto results = mark(got->stream, rules, call.write_chunks());
        call.set_verifier(got.header().verifier);
        if (!results) {
            warn(fmt::format("gets SYSTEM_ERR, as the results of {:#x} do not parse", call.xid()), results.error());
        }
        results ? call.reply(*results) : call.fail(errc::system_error);
    }

    callbacks_since_reply_ = 0;
    while (!held_callbacks_.empty() && callbacks_since_reply_ < max_callbacks_between_replies) {
        request next = std::move(held_callbacks_.front());
        held_callbacks_.pop_front();
        call_back(std::move(next));
    }
}

void bridge::call_back(request call) {
    if (callbacks_since_reply_ == max_callbacks_between_replies) { return held_callbacks_.push_back(std::move(call)); }
    ++callbacks_since_reply_;
    const auto held = std::make_shared<request>(std::move(call));
    client_.call(held->program(), held->version(), rpcrdma::raw_procedure{held->procedure()},
                 xdr::buffer{held->arguments().stream}, header_of(*held),
                 [weak = weak_from_this(), held](std::error_code error, rpcrdma::reply<xdr::message> got) {
                     if (const auto self = weak.lock(); self && error && !is_refusal(error)) {
                         self->warn("did not get a call back, or did not answer it", error);
                     }
                     if (error) { return refuse(*held, error, got.header()); }
                     held->set_verifier(got.header().verifier);
                     held->reply(xdr::buffer{got->stream});
                 });
}

void bridge::warn(const std::string& what, std::error_code cause) const {
    if (const auto& log = chosen_.connection.log) {
        log(rpcrdma::log_level::warning,
            fmt::format("{} {}: {}", to_string(client_.connection().remote), what, cause.message()));
    }
}

}  // namespace gateway
