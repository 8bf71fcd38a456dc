#include "server/src/server_core.hpp"

#include "server/src/authenticator.hpp"
#include "transport/support/guard.hpp"
#include "transport/support/option_checks.hpp"

#include <algorithm>
#include <stdexcept>

namespace rpcrdma::detail {

server_core::server_core(const std::vector<std::shared_ptr<loop>>& loops, providers devices,
                         const server_options& options)
    : devices_{std::move(devices)} {
    check_options(options.connection);
    check_limit(!loops.empty(), "executors");
    check_limit(options.max_connections > 0, "max_connections");
    check_limit(options.max_fetch_bytes > 0, "max_fetch_bytes");
    check_limit(options.max_fetched_bytes > 0, "max_fetched_bytes");
    check_limit(options.reply_cache.lifetime.count() > 0 &&
                    options.reply_cache.lifetime <= std::chrono::duration_cast<std::chrono::seconds>(max_timeout),
                "reply_cache.lifetime");
    check_limit(options.max_held_bytes > 0, "max_held_bytes");
    check_limit(options.max_unsent_bytes > 0, "max_unsent_bytes");
    check_limit(options.shared_receives <= max_shared_receives, "shared_receives");
    state_ = std::make_shared<server_state>(options);
    services_ = &state_->services;
    if (!options.security.accepted.empty()) {
        const auto guard = std::make_shared<authenticator>(options.security, options.connection.log);
        state_->services.add_others(std::bind_front(&authenticator::serve, guard));
        services_ = &guard->services();
    }
    for (const auto& event_loop : loops) {
        shards_.push_back(std::make_shared<shard>(event_loop, state_, shards_.size()));
    }
}

request_handler server_core::behind_cache(request_handler handler, auto must_run_once) const {
    return [cache = state_->cache, is_cached = std::move(must_run_once), run = std::move(handler)](request call) {
        if (is_cached(call)) {
            cache->serve(std::move(call), run);
        } else {
            run(std::move(call));
        }
    };
}

void server_core::serve(std::uint32_t program, std::uint32_t version, request_handler handler,
                        const service_options& options) {
    if (listening_) { throw std::logic_error{"rpcrdma::server: call serve() before listen()"}; }
    if (handler && !options.cached_procedures.empty()) {
        handler = behind_cache(std::move(handler), [cached = options.cached_procedures](const request& call) {
            return std::ranges::count(cached, call.procedure()) > 0;
        });
    }
    services_->add(program, version, std::move(handler));
}

void server_core::serve_others(request_handler handler, std::function<bool(const request&)> must_run_once) {
    if (listening_) { throw std::logic_error{"rpcrdma::server: call serve_others() before listen()"}; }
    if (handler && must_run_once) { handler = behind_cache(std::move(handler), std::move(must_run_once)); }
    services_->add_others(std::move(handler));
}

result<std::vector<address>> server_core::listen(const address& local) {
    if (state_->services.withdrawn()) { return errc::closed; }
    const auto candidates = socket_address::resolve(local.host, local.port);
    if (!candidates) { return candidates.error(); }
    result<std::vector<address>> bound = errc::host_not_found;
    for (const socket_address& each : *candidates) {
        bound = listen_at(local.scheme, each);
        // Another of the name's addresses might be free, but clients would try the first and reach another server.
        if (bound || bound.error() == errc::address_in_use) { break; }
    }
    return bound;
}

result<std::vector<address>> server_core::listen_on(int descriptor, transport kind) {
    if (state_->services.withdrawn()) { return errc::closed; }
    const transport carried = kind == transport::rdma ? transport::iwarp : kind;
    const result<address> first = start(carried, adopt_acceptor(carried, devices_, descriptor, state_));
    if (!first) { return first.error(); }
    std::vector<address> bound{*first};
    const auto local = socket_address::numeric(first->host, first->port);
    if (local && first_provider(kind, *local) == transport::verbs) {
        if (const auto second = bind(transport::verbs, *local)) { bound.push_back(*second); }
    }
    return bound;
}

void server_core::close() noexcept {
    state_->services.withdraw();
    for (const auto& each : std::exchange(shards_, {})) { each->close(); }
}

void server_core::shut_down(std::chrono::milliseconds grace, std::function<void(std::error_code)> on_done) {
    if (state_->services.withdrawn()) {
        on_done(errc::closed);
        return;
    }
    struct progress {
        std::function<void(std::error_code)> on_done;
        std::atomic<std::size_t> left;
        std::atomic<bool> cut = false;
    };
    const auto shared = std::make_shared<progress>(std::move(on_done), shards_.size());
    state_->services.withdraw();
    for (const auto& each : shards_) {
        each->drain(std::clamp(grace, {}, max_timeout), [shared](bool all_delivered) {
            if (!all_delivered) { shared->cut = true; }
            const std::size_t still_draining = --shared->left;
            if (still_draining == 0) { shared->on_done(shared->cut ? errc::replies_cut : std::error_code{}); }
        });
    }
}

void server_core::take_snapshot(std::function<void(std::error_code, snapshot)> on_done) const {
    if (shards_.empty()) {
        on_done(errc::closed, {});
        return;
    }
    struct progress {
        std::function<void(std::error_code, snapshot)> on_done;
        std::size_t left;
        snapshot seen;
        std::error_code error = {};
        std::mutex mutex = {};
    };
    const auto shared = std::make_shared<progress>(std::move(on_done), shards_.size(), devices_.statistics());
    for (const auto& each : shards_) {
        each->visit([shared, state = state_](const shard& part) {
            std::unique_lock lock{shared->mutex};
            try {
                part.add_to(shared->seen);
                if (shared->left == 1) { state->complete(shared->seen); }
            } catch (...) { shared->error = caught_error(); }
            --shared->left;
            if (shared->left > 0) { return; }
            lock.unlock();
            shared->on_done(shared->error, std::move(shared->seen));
        });
    }
}

snapshot server_core::statistics() const {
    snapshot seen = devices_.statistics();
    shards_.front()->add_to(seen);
    state_->complete(seen);
    return seen;
}

result<std::vector<address>> server_core::listen_at(transport scheme, const socket_address& local) {
    auto first = bind(first_provider(scheme, local), local);
    if (scheme == transport::rdma && lacks_device(first.error())) { first = bind(transport::iwarp, local); }
    if (!first) { return first.error(); }

    std::vector<address> bound{*first};
    // A wildcard also covers interfaces that have no device. siw has taken the TCP port, on its own.
    if (scheme == transport::rdma && first->scheme == transport::verbs && local.is_wildcard()) {
        if (const auto second = bind(transport::iwarp, local.with_port(first->port))) { bound.push_back(*second); }
    }
    return bound;
}

result<address> server_core::bind(transport kind, const socket_address& local) {
    return start(kind, open_acceptor(kind, devices_, local, state_));
}

result<address> server_core::start(transport kind, result<std::unique_ptr<acceptor>> made) {
    if (!made) { return made.error(); }
    address bound = (*made)->bound().as(kind);
    listening_ = true;
    if (const auto error = shards_.front()->listen(std::move(*made), make_dispatcher())) { return error; }
    return bound;
}

acceptor::dispatcher server_core::make_dispatcher() const {
    return [state = state_, shards = std::vector<std::weak_ptr<shard>>(shards_.begin(), shards_.end())](
               const socket_address& client, acceptor::channel_factory make_channel) {
        if (state->services.withdrawn()) { return; }
        const auto chosen = shards[state->clients_dispatched % shards.size()].lock();
        ++state->clients_dispatched;
        if (chosen) { chosen->adopt(client, std::move(make_channel)); }
    };
}

}  // namespace rpcrdma::detail
