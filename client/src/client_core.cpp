#include "client/src/client_core.hpp"

#include "client/src/gss_session.hpp"
#include "transport/support/log.hpp"
#include "transport/support/option_checks.hpp"

#include <algorithm>

namespace rpcrdma::detail {
namespace {

client_options checked(const client_options& options, std::size_t servers) {
    check_options(options.connection);
    check_limit(options.call_timeout.count() > 0, "call_timeout");
    check_limit(options.max_calls > 0, "max_calls");
    check_limit(servers > 0 && servers <= max_client_connections, "servers");
    check_limit(options.connections > 0 && options.connections <= max_client_connections, "connections");
    check_limit(options.sources.size() <= max_client_connections, "sources");
    check_limit(options.max_sends > 0, "max_sends");
    check_limit(options.min_reconnect_delay.count() > 0, "min_reconnect_delay");
    check_limit(options.max_reconnect_delay >= options.min_reconnect_delay &&
                    options.max_reconnect_delay <= max_timeout,
                "max_reconnect_delay");
    check_limit(options.keep_alive.count() >= 0 && options.keep_alive <= max_timeout, "keep_alive");
    const bool has_own_credential = options.credential.flavor != auth_flavor::none || !options.credential.body.empty();
    check_limit(!gss::is_kerberos(options.security.level) || !has_own_credential,
                "credential, which Kerberos replaces");
    check_limit(options.security.weakest_callback <= security::krb5p, "security.weakest_callback");
    check_limit(options.security.weakest_callback == security::none || gss::is_kerberos(options.security.level),
                "security.weakest_callback, which needs a level of Kerberos's");
    if (options.credential.body.size() > max_auth_bytes) {
        throw std::system_error{errc::credentials_too_large, "credential"};
    }
    return options;
}

}  // namespace

client_core::client_core(std::shared_ptr<loop> event_loop, providers devices, const std::vector<address>& servers,
                         std::uint32_t program, std::uint32_t version, const client_options& options)
    : loop_{std::move(event_loop)},
      devices_{std::move(devices)},
      options_{checked(options, servers.size())},
      context_{.event_loop = *loop_,
               .options = options.connection,
               .memory = options.memory ? *options.memory : make_pool(options.connection)},
      calls_{*loop_,
             context_.memory,
             {.program = program,
              .version = version,
              .credential = options.credential,
              .timeout = options.call_timeout,
              .max_calls = options.max_calls,
              .max_message_bytes = options.connection.max_message_bytes,
              .channels = std::max<std::size_t>({options.connections, servers.size(), options.sources.size()}),
              .max_sends = options.max_sends},
             [this] { demand(); }} {
    if (const security level = options.security.level; gss::is_kerberos(level)) {
        const std::string service = options.security.service.value_or("nfs");
        const bool names_host = service.find_first_of("@/") != std::string::npos;
        session_ = std::make_shared<gss_session>(*loop_, calls_, context_.memory, options_.connection.log, level,
                                                 names_host ? service : service + "@" + servers.front().host);
        calls_.seal_with(session_);
        guarded_services_.add_others([this](request call) {
            session_->serve_callback(std::move(call), options_.security.weakest_callback, services_);
        });
    }
    const client_connection::common shared{*this,
                                           context_,
                                           devices_,
                                           options_,
                                           calls_,
                                           session_ ? guarded_services_ : services_,
                                           connections_made_,
                                           last_failure_,
                                           has_logged_fallback_};
    const std::vector<std::string>& sources = options_.sources;
    for (std::size_t index = 0; index < calls_.wanted_channels(); ++index) {
        connections_.emplace_back(shared, servers[index % servers.size()],
                                  sources.empty() ? "" : sources[index % sources.size()]);
    }
}

void client_core::serve(std::uint32_t program, std::uint32_t version, request_handler handler) {
    services_.add(program, version, std::move(handler));
}

void client_core::serve_others(request_handler handler) { services_.add_others(std::move(handler)); }

void client_core::connect(std::function<void(std::error_code)> on_done) {
    waiters_.push_back({std::move(on_done)});
    if (closed_ || connection() != nullptr) {
        complete_soon(waiters_, closed_ ? errc::closed_unsent : std::error_code{});
    }
    demand();
}

void client_core::shut_down(std::function<void(std::error_code)> on_done) {
    shutdown_waiters_.push_back({std::move(on_done)});
    calls_.drain(drained_);
}

/// This runs again when the call that destroys the context has ended.
void client_core::on_drained() noexcept {
    if (!session_ || connection() == nullptr || !session_->start_destroying()) { close(); }
}

void client_core::close() noexcept {
    if (discarded_) { return; }
    if (!closed_) {
        closed_ = true;
        calls_.close();
        complete_soon(waiters_, errc::closed_unsent);
        for (client_connection& each : connections_) { each.close(); }
    }
    self_ = weak_from_this().lock();
    complete_soon(shutdown_waiters_, {});
}

void client_core::discard() noexcept {
    closed_ = discarded_ = true;
    for (client_connection& each : connections_) { each.discard(); }
    calls_.discard();
    for (std::list<waiter>* each : {&waiters_, &shutdown_waiters_, &ready_waiters_}) { std::exchange(*each, {}); }
    self_.reset();
}

channel* client_core::connection() const noexcept {
    for (const client_connection& each : connections_) {
        if (channel* open = each.open_channel()) { return open; }
    }
    return nullptr;
}

xdr::bytes client_core::context_handle() const noexcept { return session_ ? session_->handle() : xdr::bytes{}; }

snapshot client_core::statistics() const {
    snapshot seen = devices_.statistics();
    seen.total += context_.ended;
    for (const client_connection& each : connections_) { each.add_to(seen); }
    seen.open_connections = seen.connections.size();
    return seen;
}

void client_core::on_connected() noexcept {
    has_connected_ = true;
    complete_soon(waiters_, {});
}

void client_core::on_down(std::error_code cause, bool was_open) noexcept {
    if (!was_open && connection() == nullptr && std::ranges::none_of(connections_, &client_connection::is_connecting)) {
        // No call was sent, whatever the cause would mean for one that was.
        const std::error_code reported = may_have_run(cause) ? errc::connection_rejected : cause;
        complete_soon(waiters_, reported);
        // A server that has never answered is most likely a mistake, and one that has is most likely restarting.
        if (!has_connected_) { calls_.refuse_waiting(reported); }
    }
    if (options_.on_disconnect) {
        run_callback(options_.connection.log, "on_disconnect", [&] { options_.on_disconnect(cause); });
    }
    if (needs_connection()) { demand(); }
}

/// Only the client can connect, so one that serves callbacks stays connected (RFC 8167, section 5.4).
bool client_core::needs_connection() const noexcept {
    return calls_.has_waiting() || !waiters_.empty() || (has_connected_ && !services_.empty());
}

bool client_core::has_verbs_connection() const noexcept {
    return std::ranges::any_of(connections_, [](const client_connection& each) {
        return each.open_channel() != nullptr && each.open_channel()->info().remote.scheme == transport::verbs;
    });
}

void client_core::demand() noexcept {
    for (client_connection& each : connections_) { each.demand(); }
}

void client_core::complete_soon(std::list<waiter>& waiters, std::error_code outcome) noexcept {
    for (waiter& each : waiters) { each.outcome = outcome; }
    ready_waiters_.splice(ready_waiters_.end(), waiters);
    loop_->yield_to(run_ready_);
}

/// By this turn closed channels have ended their calls, and no function of ours is on the stack.
void client_core::run_ready_waiters() {
    const auto alive = shared_from_this();
    if (self_) {
        self_.reset();
        calls_.complete_refused();
    }
    for (const waiter& each : std::exchange(ready_waiters_, {})) {
        run_callback(options_.connection.log, "a completion", [&] { each.on_done(each.outcome); });
    }
}

}  // namespace rpcrdma::detail
