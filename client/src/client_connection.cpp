#include "client/src/client_connection.hpp"

#include "transport/net/proxy_header.hpp"
#include "transport/rdma/rdma_channel.hpp"
#include "transport/support/log.hpp"
#include "transport/support/option_checks.hpp"
#include "transport/support/trace.hpp"
#include "transport/tcp/tcp_channel.hpp"

#include <algorithm>

namespace rpcrdma::detail {

client_connection::client_connection(const common& shared, address server, const std::string& source)
    : shared_{shared},
      server_{std::move(server)},
      timer_{shared.context.event_loop.make_timer([this] { on_timer(); })} {
    origin_.is_reserved_port = shared.options.reserved_port;
    origin_.traffic_class = shared.options.connection.fabric.traffic_class;
    if (!shared.options.sources.empty()) {
        const auto numeric = socket_address::numeric(source, 0);
        if (!numeric) { throw std::system_error{errc::bad_source, "'" + source + "'"}; }
        origin_.source = *numeric;
    }
    const std::optional<forwarding>& proxied = shared.options.on_behalf_of;
    if (!proxied) { return; }
    const socket_address client =
        socket_address::numeric(proxied->client.host, proxied->client.port).value_or(socket_address{});
    const socket_address listener =
        socket_address::numeric(proxied->listener.host, proxied->listener.port).value_or(socket_address{});
    check_limit(server_.scheme == transport::tcp, "on_behalf_of, which is for tcp alone");
    check_limit(client.size() > 0, "on_behalf_of.client");
    check_limit(listener.size() > 0 || !proxied->proxy_protocol, "on_behalf_of.listener");
    check_limit(shared.options.sources.empty() || !proxied->transparent,
                "sources, which a transparent proxy cannot choose");
    origin_.is_foreign = proxied->transparent;
    if (proxied->transparent) { origin_.source = client; }
    if (proxied->proxy_protocol) { preamble_ = proxy_header::encode(client, listener); }
}

void client_connection::demand() noexcept {
    if (stage_ != stage::idle) { return; }
    if (shared_.context.event_loop.now() >= backoff_ends_) {
        start_connecting();
        return;
    }
    timer_->set(backoff_ends_);
    stage_ = stage::backing_off;
}

void client_connection::close() noexcept {
    stage_ = stage::closed;
    attempt_.reset();
    timer_->cancel();
    if (channel_) { channel_->close(errc::closed); }
}

void client_connection::discard() noexcept {
    close();
    responder_.reset();
    channel_.reset();
    shared_.context.stop_trimming();
}

void client_connection::add_to(snapshot& seen) const {
    if (!responder_) { return; }
    seen.total += counts();
    if (stage_ == stage::open) { seen.connections.push_back({responder_->id(), channel_->info(), counts()}); }
}

counters client_connection::counts() const noexcept {
    counters all = counts_of(*channel_);
    all.reconnects = times_opened_ > 1 ? 1 : 0;
    return all;
}

void client_connection::on_timer() {
    if (stage_ == stage::open) {
        try {
            keep_alive();
        } catch (...) { channel_->close(caught_error()); }
        return;
    }
    stage_ = stage::idle;
    if (shared_.events.needs_connection()) { start_connecting(); }
}

void client_connection::start_connecting() noexcept {
    stage_ = stage::connecting;
    try {
        attempt_ = std::make_shared<client_connection*>(this);
        resolve();
    } catch (...) { go_down(caught_error(), false, false); }
}

/// Resolves the name again for each attempt, because a name may have moved to another host.
void client_connection::resolve() {
    if (const auto numeric = socket_address::numeric(server_.host, server_.port)) {
        on_addresses(std::vector{*numeric});
        return;
    }
    auto found = std::make_shared<result<std::vector<socket_address>>>(errc::out_of_memory);
    shared_.context.event_loop.run_blocking(
        [found, server = server_] { *found = socket_address::resolve(server.host, server.port); },
        [found, weak = std::weak_ptr{attempt_}] {
            if (const auto self = weak.lock()) { (*self)->on_addresses(std::move(*found)); }
        });
}

void client_connection::on_addresses(result<std::vector<socket_address>> found) noexcept {
    if (!found) {
        go_down(found.error(), false, false);
        return;
    }
    // A rail that has lost its device waits for it, as long as another has one.
    const bool waits_for_verbs = has_used_verbs_ && shared_.events.has_verbs_connection();
    routes_.emplace(waits_for_verbs ? transport::verbs : server_.scheme, std::move(*found),
                    shared_.options.connection.connect_timeout, has_used_verbs_);
    try_route();
}

void client_connection::try_route() noexcept {
    if (shared_.devices.leaves_out(routes_->way().kind)) {
        try_next_route(errc::verbs_left_out);
        return;
    }
    try {
        const transport kind = routes_->way().kind;
        channel_ = kind == transport::tcp ? connect_tcp(shared_.context, *this, routes_->server(), origin_, preamble_)
                                          : connect_rdma(shared_.context, *this, routes_->way(),
                                                         shared_.devices.of(kind), {routes_->server(), origin_.source},
                                                         {shared_.options.write_pad, shared_.options.all_chunk_forms});
    } catch (...) { go_down(caught_error(), false, false); }
}

void client_connection::try_next_route(std::error_code failure) noexcept {
    if (routes_->next_after(failure)) {
        try_route();
    } else {
        go_down(routes_->failure(), false, false);
    }
}

void client_connection::go_down(std::error_code cause, bool was_open, bool was_answered) noexcept {
    const client_options& options = shared_.options;
    stage_ = stage::idle;
    attempt_.reset();
    timer_->cancel();
    backoff_ = was_answered
                   ? duration::zero()
                   : std::clamp<duration>(2 * backoff_, options.min_reconnect_delay, options.max_reconnect_delay);
    backoff_ends_ = shared_.context.event_loop.now() + with_jitter(backoff_);
    log(options.connection.log, log_level::warning, "{} {}: {}",
        was_open ? "lost the connection to" : "cannot connect to", server_, cause);
    shared_.last_failure = cause;
    shared_.events.on_down(cause, was_open);
}

/// Lengthens the backoff by up to a half or, near the upper limit, shortens it by up to a third.
duration client_connection::with_jitter(duration backoff) const noexcept {
    if (backoff == duration::zero()) { return backoff; }
    const duration longest = std::min<duration>(backoff + backoff / 2, shared_.options.max_reconnect_delay);
    const duration shortest = std::max<duration>(longest - longest / 3, shared_.options.min_reconnect_delay);
    constexpr std::uint32_t steps = 1024;
    return shortest + (longest - shortest) / steps * (shared_.context.event_loop.random() % steps);
}

void client_connection::on_open() {
    channel_context& context = shared_.context;
    responder_.emplace(context, *channel_, shared_.services, link_role::client, ++shared_.connections_made);
    ++times_opened_;
    if (keep_alive_interval().count() > 0) { timer_->set(context.event_loop.now() + keep_alive_interval()); }
    replies_at_last_check_ = 0;
    was_probe_blocked_ = false;
    has_used_verbs_ = has_used_verbs_ || channel_->info().remote.scheme == transport::verbs;
    log_opening();
    stage_ = stage::open;
    shared_.calls.attach(channel_->calls());
    shared_.events.on_connected();
}

void client_connection::log_opening() const noexcept {
    const log_sink& sink = shared_.options.connection.log;
    const connection_info& info = channel_->info();
    log(sink, log_level::info, "connected to {} on {}", info.remote, info.device);
    if (info.verbs_failure && !std::exchange(shared_.has_logged_fallback, true)) {
        log(sink, lacks_device(info.verbs_failure) && !has_used_verbs_ ? log_level::info : log_level::warning,
            "using iwarp for {}, because verbs has failed: {}", server_, info.verbs_failure);
    }
}

void client_connection::on_use() noexcept try {
    if (!shared_.options.memory) { shared_.context.start_trimming(); }
    shared_.context.note_use();
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next second may have more luck.
}

void client_connection::on_closing(std::error_code cause) noexcept {
    if (stage_ == stage::open) { shared_.last_failure = cause; }
}

void client_connection::on_closed(std::error_code cause) noexcept {
    const bool was_answered = responder_ && channel_->calls().replies() > 0;
    if (responder_) {
        RPCRDMA_TRACE(connection_closed, responder_->id(), cause.value());
        shared_.calls.detach(channel_->calls());
        shared_.context.ended += counts();
    }
    responder_.reset();
    channel_.reset();
    shared_.context.stop_trimming();
    if (stage_ == stage::open) {
        go_down(cause, true, was_answered);
    } else if (stage_ == stage::connecting) {
        try_next_route(cause);
    }
}

std::chrono::milliseconds client_connection::keep_alive_interval() const noexcept {
    const client_options& options = shared_.options;
    if (options.keep_alive.count() > 0 || channel_->finds_dead_peer()) { return options.keep_alive; }
    return std::max<std::chrono::milliseconds>(options.connection.stall_timeout / 2, std::chrono::seconds{1});
}

/// Any reply shows that the server lives, so only a connection that has had none is probed.
void client_connection::keep_alive() {
    call_channel& calls = channel_->calls();
    const std::chrono::milliseconds interval = keep_alive_interval();
    const bool was_silent = calls.replies() == replies_at_last_check_;
    replies_at_last_check_ = calls.replies();
    // With no credit free, the calls that hold them stand in for the probe. The first call has the only credit.
    const bool is_asked_for = shared_.options.keep_alive.count() > 0;
    const bool is_blocked = is_asked_for && was_silent && !calls.has_room() && calls.replies() > 0;
    // A server that is slow with a call may be as slow with a probe. Unless the user says otherwise, calls have their
    // own time.
    const bool may_probe = is_asked_for || calls.in_flight() == 0 || !shared_.calls.has_open_calls();
    if (std::exchange(was_probe_blocked_, is_blocked) && is_blocked) {
        channel_->close(errc::peer_silent);
    } else if (was_silent && may_probe) {
        shared_.calls.probe(calls, interval, [weak = std::weak_ptr{attempt_}](std::error_code error) {
            if (const auto self = weak.lock(); self && error == errc::timed_out) {
                (*self)->channel_->close(errc::peer_silent);
            }
        });
    }
    timer_->set(shared_.context.event_loop.now() + interval);
}

}  // namespace rpcrdma::detail
