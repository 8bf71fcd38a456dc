#include "server/src/shard.hpp"

#include "transport/gss/messages.hpp"
#include "transport/gss/sequence_window.hpp"
#include "transport/support/log.hpp"

namespace rpcrdma::detail {
namespace {

/// How often a server that drains checks its connections. Each stays open for one check longer than it owes replies,
/// because Linux's client gives up a reply whose memory it has yet to invalidate when the connection ends.
constexpr std::chrono::milliseconds drain_interval{20};
/// How soon a listener that met a shortage while it started tries again.
constexpr std::chrono::milliseconds start_retry_interval{250};

/// A TCP link has a block to read into, one to write from, and the start of a record.
xdr::pool socket_pool_for(const server_options& options) {
    constexpr std::size_t bytes_per_link = 128 * 1024;
    const std::size_t links = std::min(options.max_connections, SIZE_MAX / bytes_per_link);
    return xdr::pool{{.max_bytes = std::max(links * bytes_per_link, options.connection.max_pool_bytes)}};
}

/// The rest of the window is for the other connections of a context.
std::uint32_t max_overtakers_of(const server_options& options) noexcept {
    return std::ranges::any_of(options.security.accepted, gss::is_kerberos) ? gss::sequence_window::size / 4 : 0;
}

}  // namespace

shard::shard(std::shared_ptr<loop> event_loop, std::shared_ptr<server_state> server, std::size_t index)
    : loop_{std::move(event_loop)},
      server_{std::move(server)},
      latencies_{server_->options.measure_latency ? std::make_unique<latency_table>() : nullptr},
      context_{.event_loop = *loop_,
               .options = server_->options.connection,
               .memory = make_pool(server_->options.connection),
               .socket_memory = socket_pool_for(server_->options),
               .latencies = latencies_.get(),
               .pipes = server_->pipes,
               .executor_index = index},
      serving_{server_->options.max_fetch_bytes, server_->options.shared_receives, server_->options.place_chunk,
               server_->options.scatter_chunk, max_overtakers_of(server_->options)},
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

void shard::adopt(const socket_address& client, acceptor::channel_factory make_channel) {
    auto arrived = std::make_shared<arrival>(server_, std::move(make_channel));
    arrived->slot.emplace(server_->slots, client.host(), [weak = weak_from_this(), whom = std::weak_ptr{arrived}] {
        if (const auto self = weak.lock()) { self->displace(whom); }
    });
    if (!arrived->slot->was_granted()) {
        log_rejection(*server_, arrived->slot->host());
        return;
    }
    loop_->post([self = shared_from_this(), arrived = std::move(arrived)] {
        try {
            self->add_connection(arrived);
        } catch (...) {
            log(self->context_.options.log, log_level::error, "could not accept a client: {}", caught_error());
        }
    });
}

void shard::add_connection(const std::shared_ptr<arrival>& arrived) {
    prepare_close_wakeup();
    if (server_->services.withdrawn() || arrived->is_displaced) { return; }
    context_.start_trimming();
    if (!sweeper_) {
        sweeper_.emplace(*loop_, *server_->held, [this](bool closes) {
            for (server_connection& each : connections_) {
                if (each.check_for_stall() && closes) { each.close(errc::memory_reclaimed); }
            }
        });
    }
    connections_.emplace_front(context_, serving_, arrived, [this](server_connection& ended, bool owed_replies) {
        if (on_drained_ && owed_replies) { replies_cut_ = true; }
        connections_.erase(ended.position);
    });
    connections_.front().position = connections_.begin();
}

void shard::displace(const std::weak_ptr<arrival>& whom) {
    loop_->post([self = shared_from_this(), whom] {
        const auto arrived = whom.lock();
        if (!arrived) { return; }
        arrived->is_displaced = true;
        if (arrived->connection != nullptr) { arrived->connection->close(errc::displaced); }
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
    if (latencies_) { latencies_->add_to(seen.latencies); }
    for (const server_connection& each : connections_) { each.add_to(seen); }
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
    for (server_connection& each : connections_) { each.close_if_drained(loop_->now()); }
    drain_timer_->set(std::min(drain_ends_, loop_->now() + drain_interval));
}

void shard::close_all() noexcept {
    const bool all_delivered = !replies_cut_ && std::ranges::none_of(connections_, &server_connection::owes_replies);
    drain_timer_->cancel();
    listeners_.clear();
    sweeper_.reset();
    context_.stop_trimming();
    for (server_connection& each : connections_) { each.close(); }
    if (on_drained_) {
        run_callback(context_.options.log, "a completion", [&] { std::exchange(on_drained_, nullptr)(all_delivered); });
    }

    loop_->defer(release_);  // This runs after the connections, which finish at the end of this turn.
    const std::lock_guard lock{closing_mutex_};
    self_ = weak_from_this().lock();
    close_wakeup_.reset();
}

}  // namespace rpcrdma::detail
