#include "server/src/server_connection.hpp"

#include "transport/support/log.hpp"
#include "transport/support/trace.hpp"

namespace rpcrdma::detail {
namespace {

/// How long a client that has all its replies gets to close its end.
constexpr std::chrono::milliseconds linger_limit{500};

}  // namespace

void log_rejection(const server_state& server, const std::string& host) noexcept {
    log(server.options.connection.log, log_level::warning,
        "rejected a client at {}: there are {} connections, which is max_connections", host,
        server.options.max_connections);
}

server_connection::server_connection(channel_context& context, const serving_options& serving,
                                     std::shared_ptr<arrival> arrived,
                                     std::function<void(server_connection&, bool)> on_end)
    : context_{context},
      arrived_{std::move(arrived)},
      on_end_{std::move(on_end)},
      account_{std::make_shared<account>(arrived_->server->held, arrived_->slot->host())},
      channel_{arrived_->make_channel(context, {&serving, account_}, *this)} {
    arrived_->make_channel = nullptr;
    arrived_->connection = this;
    arrived_->slot->note_use(context.event_loop.now());
}

void server_connection::close_if_drained(time_point now) noexcept {
    if (!responder_ || (closes_at_ && now >= *closes_at_)) {
        close();
        return;
    }
    responder_->drain();
    const bool owed_before = std::exchange(owed_at_last_check_, owes_replies());
    if (owed_before || owed_at_last_check_ || closes_at_) { return; }
    closes_at_ = now + linger_limit;
    if (!channel_->replies().end_output()) { close(); }
}

bool server_connection::check_for_stall() noexcept {
    const std::optional<std::uint64_t> progress = responder_ ? channel_->awaited_progress() : std::nullopt;
    const bool is_unchanged = std::exchange(progress_at_last_check_, progress) == progress;
    return progress && is_unchanged && account_->working_bytes() > 0;
}

void server_connection::add_to(snapshot& seen) const {
    if (!responder_) { return; }
    seen.connections.push_back({responder_->id(), channel_->info(), counts_of(*channel_)});
    seen.total += seen.connections.back().counts;
}

bool server_connection::ask(const std::function<bool(const connection_info&)>& question, const char* name,
                            bool after_exception) const noexcept {
    bool answer = after_exception;
    run_callback(context_.options.log, name, [&] { answer = question(channel_->info()); });
    return answer;
}

void server_connection::on_open() {
    server_state& server = *arrived_->server;
    if (server.options.admit && !ask(server.options.admit, "admit", false)) {
        close(errc::not_admitted);
        return;
    }
    const bool is_guest = server.options.is_guest && ask(server.options.is_guest, "is_guest", true);
    if (!arrived_->slot->settle(is_guest)) {
        log_rejection(server, arrived_->slot->host());
        close();
        return;
    }
    responder_.emplace(context_, *channel_, server.services, link_role::server, ++server.connections_made, account_);
    log(context_.options.log, log_level::info, "accepted {} on {}", channel_->info().remote, channel_->info().device);
}

void server_connection::on_use() noexcept {
    arrived_->slot->note_use(context_.event_loop.now());
    context_.note_use();
}

void server_connection::log_ending(std::error_code cause) const noexcept {
    const log_sink& sink = context_.options.log;
    if (responder_ || cause == errc::not_admitted) {
        const log_level trouble = cause == errc::process_changed ? log_level::error : log_level::warning;
        log(sink, cause == errc::peer_closed || cause == errc::closed ? log_level::info : trouble, "closed {}: {}",
            channel_->info().remote, cause);
    } else if (cause == errc::connect_timed_out && channel_->info().remote.scheme == transport::verbs) {
        log(sink, log_level::warning, "a client did not finish its handshake; the fabric may be losing packets");
    } else if (cause == errc::not_iwarp || cause == errc::connect_timed_out) {
        log(sink, log_level::warning,
            "turned away a client that sent no iWARP MPA Request; it may expect plain TCP RPC");
    } else if (cause != errc::closed && cause != std::error_code{ECONNRESET, std::system_category()}) {
        // A reset at once is how a proxy checks our health.
        log(sink, log_level::warning, "could not accept a client: {}", cause);
    }
}

void server_connection::on_closed(std::error_code cause) noexcept {
    log_ending(cause);
    const bool owed_replies = owes_replies();
    if (responder_) {
        RPCRDMA_TRACE(connection_closed, responder_->id(), cause.value());
        responder_->finish();
    }
    context_.ended += counts_of(*channel_);
    context_.note_use();
    std::exchange(on_end_, nullptr)(*this, owed_replies);
}

}  // namespace rpcrdma::detail
