#include "server/src/shard.hpp"

#include "transport/support/log.hpp"
#include "transport/support/trace.hpp"

namespace rpcrdma::detail {
namespace {

/// How often a server that drains checks its connections. Each stays open for one check longer than it owes replies,
/// because Linux's client gives up a reply whose memory it has yet to invalidate when the connection ends.
constexpr std::chrono::milliseconds drain_interval{20};
/// How soon a listener that met a shortage while it started tries again.
constexpr std::chrono::milliseconds start_retry_interval{250};
/// How long a client that has all its replies gets to close its end.
constexpr std::chrono::milliseconds linger_limit{500};

/// A client on its way to its loop.
struct arrival {
    arrival(std::shared_ptr<server_state> server, acceptor::channel_factory factory) noexcept
        : slot{std::move(server)}, make_channel{std::move(factory)} {}

    connection_slot slot;
    acceptor::channel_factory make_channel;
};

}  // namespace

class shard::connection final : channel::observer {
public:
    connection(shard& owner, std::shared_ptr<arrival> arrived)
        : owner_{owner},
          arrived_{std::move(arrived)},
          channel_{arrived_->make_channel(owner.context_, owner.fetching_, *this)} {}

    void close() noexcept { channel_->close(errc::closed); }

    [[nodiscard]] bool owes_replies() const noexcept { return responder_ && !closes_at_ && responder_->owes_replies(); }
    void close_if_drained(time_point now) noexcept {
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

    void add_to(snapshot& seen) const {
        if (!responder_) { return; }
        seen.connections.push_back({responder_->id(), channel_->info(), counts_of(*channel_)});
        seen.total += seen.connections.back().counts;
    }

    std::list<connection>::iterator position;

private:
    [[nodiscard]] bool is_admitted() const noexcept {
        const auto& admit = owner_.server_->options.admit;
        bool admitted = !admit;
        if (admit) {
            run_callback(owner_.context_.options.log, "admit", [&] { admitted = admit(channel_->info()); });
        }
        return admitted;
    }

    void on_open() override {
        const log_sink& sink = owner_.context_.options.log;
        if (!is_admitted()) {
            channel_->close(errc::not_admitted);
            return;
        }
        responder_.emplace(owner_.context_, *channel_, owner_.server_->services, link_role::server,
                           ++owner_.server_->connections_made);
        log(sink, log_level::info, "accepted {} on {}", channel_->info().remote, channel_->info().device);
    }

    void on_closed(std::error_code cause) noexcept override {
        const log_sink& sink = owner_.context_.options.log;
        if (responder_ || cause == errc::not_admitted) {
            log(sink, cause == errc::peer_closed || cause == errc::closed ? log_level::info : log_level::warning,
                "closed {}: {}", channel_->info().remote, cause);
        } else if (cause == errc::not_iwarp || cause == errc::connect_timed_out) {
            log(sink, log_level::warning,
                "turned away a client that sent no iWARP MPA Request; it may expect plain TCP RPC");
        } else if (cause != errc::closed) {
            log(sink, log_level::warning, "could not accept a client: {}", cause);
        }
        if (owner_.on_drained_ && owes_replies()) { owner_.replies_cut_ = true; }
        if (responder_) {
            RPCRDMA_TRACE(connection_closed, responder_->id(), cause.value());
            responder_->finish();
        }
        owner_.context_.ended += counts_of(*channel_);
        owner_.connections_.erase(position);
    }

    shard& owner_;
    std::shared_ptr<arrival> arrived_;
    std::unique_ptr<channel> channel_;
    std::optional<responder> responder_;
    bool owed_at_last_check_ = true;
    /// This is set once the client has all its replies.
    std::optional<time_point> closes_at_;
};

shard::shard(std::shared_ptr<loop> event_loop, std::shared_ptr<server_state> server)
    : loop_{std::move(event_loop)},
      server_{std::move(server)},
      context_{.event_loop = *loop_, .options = server_->options.connection, .memory = server_->memory},
      fetching_{server_->options.max_fetch_bytes, server_->fetched, server_->options.place_chunk},
      drain_timer_{loop_->make_timer([this] { close_drained(); })},
      release_{[this] {
          std::unique_lock lock{closing_mutex_};
          const auto last = std::move(self_);
          lock.unlock();
      }} {}

shard::~shard() = default;

std::error_code shard::listen(std::unique_ptr<acceptor> bound, acceptor::dispatcher dispatch) {
    try {
        loop_->prepare_wakeups();  // On the loop it would be too late to tell the caller.
    } catch (...) { return caught_error(); }
    // All that is needed to try again is made here, where a failure reaches the caller.
    const auto made = std::make_shared<std::list<listening>>(1);
    listening& next = made->front();
    next = {std::move(bound), std::move(dispatch), loop_->make_timer([this, &next] { start(next); })};
    loop_->post([self = shared_from_this(), made] {
        self->listeners_.splice(self->listeners_.end(), *made);
        self->start(self->listeners_.back());
    });
    return {};
}

void shard::start(listening& bound) noexcept {
    const auto report = [&sink = context_.options.log](std::error_code error) {
        log(sink, log_level::error, "cannot take connections: {}", error);
    };
    const std::shared_ptr<shard> alive = std::move(bound.owner);
    try {
        prepare_close_wakeup();
        if (server_->services.withdrawn()) {
            listeners_.clear();
            return;
        }
        bound.socket->start(*loop_, bound.dispatch, report);
    } catch (...) {
        if (bound.failure != caught_error()) { report(caught_error()); }
        bound.failure = caught_error();
        bound.owner = weak_from_this().lock();
        bound.retry->set(loop_->now() + start_retry_interval);
    }
}

void shard::adopt(acceptor::channel_factory make_channel) {
    auto arrived = std::make_shared<arrival>(server_, std::move(make_channel));
    if (!arrived->slot.granted()) {
        log(context_.options.log, log_level::warning,
            "rejected a client: there are {} connections, which is max_connections", server_->options.max_connections);
        return;
    }
    loop_->post([self = shared_from_this(), arrived = std::move(arrived)] {
        try {
            self->prepare_close_wakeup();
            if (self->server_->services.withdrawn()) { return; }
            self->connections_.emplace_front(*self, arrived);
            self->connections_.front().position = self->connections_.begin();
        } catch (...) {
            log(self->context_.options.log, log_level::error, "could not accept a client: {}", caught_error());
        }
    });
}

void shard::drain(duration grace, std::function<void(bool)> on_done) {
    loop_->post([self = shared_from_this(), grace, on_done = std::move(on_done)]() mutable {
        self->listeners_.clear();
        self->drain_ends_ = self->loop_->now() + grace;
        self->on_drained_ = std::move(on_done);
        self->close_drained();
    });
}

void shard::visit(std::function<void(const shard&)> work) {
    loop_->post([self = shared_from_this(), work = std::move(work)] {
        run_callback(self->context_.options.log, "a completion", [&] { work(*self); });
    });
}

void shard::add_to(snapshot& seen) const {
    seen.total += context_.ended;
    for (const connection& each : connections_) { each.add_to(seen); }
}

void shard::close() noexcept {
    try {
        loop_->post([self = shared_from_this()] { self->close_all(); });
    } catch (const std::exception&) {
        const std::lock_guard lock{closing_mutex_};
        if (!close_wakeup_) { return; }
        self_ = weak_from_this().lock();
        close_wakeup_->signal();
    }
}

/// Runs before the shard puts anything on the loop, so whoever withdraws the services later finds the wakeup.
void shard::prepare_close_wakeup() {
    const std::lock_guard lock{closing_mutex_};
    if (close_wakeup_ || server_->services.withdrawn()) { return; }
    close_wakeup_ = loop_->make_wakeup([this] { close_all(); });
}

void shard::close_drained() {
    if (connections_.empty() || loop_->now() >= drain_ends_) {
        close_all();
        return;
    }
    for (connection& each : connections_) { each.close_if_drained(loop_->now()); }
    drain_timer_->set(std::min(drain_ends_, loop_->now() + drain_interval));
}

void shard::close_all() noexcept {
    const bool all_delivered = !replies_cut_ && std::ranges::none_of(connections_, &connection::owes_replies);
    drain_timer_->cancel();
    listeners_.clear();
    for (connection& each : connections_) { each.close(); }
    if (on_drained_) {
        run_callback(context_.options.log, "a completion", [&] { std::exchange(on_drained_, nullptr)(all_delivered); });
    }

    loop_->defer(release_);  // This runs after the connections, which finish at the end of this turn.
    const std::lock_guard lock{closing_mutex_};
    self_ = weak_from_this().lock();
    close_wakeup_.reset();
}

}  // namespace rpcrdma::detail
