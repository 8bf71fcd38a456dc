#include "client/src/client_core.hpp"

#include "transport/src/log.hpp"
#include "transport/src/option_checks.hpp"
#include "transport/tcp/tcp_channel.hpp"

#include <random>

namespace rpcrdma::detail {
namespace {

connection_options checked(const client_options& options) {
    check_options(options.connection);
    check_limit(options.call_timeout.count() > 0, "call_timeout");
    check_limit(options.max_calls > 0, "max_calls");
    if (options.credential.body.size() > max_auth_bytes) {
        throw std::system_error{errc::credentials_too_large, "credential"};
    }
    return options.connection;
}

}  // namespace

client_core::client_core(std::shared_ptr<loop> home, providers devices, address server, std::uint32_t program,
                         std::uint32_t version, const client_options& options)
    : home_{std::move(home)},
      devices_{std::move(devices)},
      server_{std::move(server)},
      context_{.home = *home_,
               .options = checked(options),
               .memory = xdr::pool{{.max_bytes = options.connection.max_pool_bytes}},
               .write_pad = options.write_pad,
               .all_chunk_forms = options.all_chunk_forms},
      calls_{*home_,
             context_.memory,
             {.program = program,
              .version = version,
              .credential = options.credential,
              .timeout = options.call_timeout,
              .max_calls = options.max_calls,
              .max_message_bytes = options.connection.max_message_bytes,
              // A restarted client must not meet its old calls in a server's reply cache.
              .first_xid = std::random_device{}()},
             [this] { start_connecting(); }} {}

void client_core::connect(std::function<void(std::error_code)> on_done) {
    waiters_.push_back(std::move(on_done));
    if (closed_ || open_) { return tell_waiters(closed_ ? errc::closed_unsent : std::error_code{}); }
    start_connecting();
}

void client_core::close() noexcept {
    if (!std::exchange(closed_, true)) {
        calls_.close();
        tell_waiters(errc::closed_unsent);
        if (channel_) { channel_->close(errc::closed); }
    }
    // By that turn the channel has ended its calls, and no function of ours is on the stack.
    home_->post([self = shared_from_this()] { self->calls_.complete_refused(); });
}

void client_core::discard() noexcept {
    closed_ = true;
    channel_.reset();
    calls_.discard();
    std::exchange(waiters_, {});
}

void client_core::start_connecting() noexcept {
    if (std::exchange(connecting_, true)) { return; }
    try {
        look_up();
    } catch (const std::bad_alloc&) { give_up(errc::out_of_memory); }
}

void client_core::look_up() {
    if (const auto numeric = socket_address::numeric(server_.host, server_.port)) {
        return on_addresses(std::vector{*numeric});
    }
    auto found = std::make_shared<result<std::vector<socket_address>>>(errc::out_of_memory);
    home_->run_blocking([found, server = server_] { *found = socket_address::resolve(server.host, server.port); },
                        [found, weak = weak_from_this()] {
                            if (const auto self = weak.lock()) { self->on_addresses(std::move(*found)); }
                        });
}

void client_core::on_addresses(result<std::vector<socket_address>> found) noexcept {
    if (closed_) { return; }
    if (!found) { return give_up(found.error()); }
    routes_.emplace(server_.scheme, std::move(*found));
    try_route();
}

void client_core::try_route() noexcept {
    try {
        const transport kind = routes_->provider();
        channel_ = kind == transport::tcp ? connect_tcp(context_, *this, routes_->server())
                                          : connect_rdma(context_, *this, kind, devices_.of(kind), routes_->server());
    } catch (const std::bad_alloc&) { give_up(errc::out_of_memory); }
}

void client_core::give_up(std::error_code cause) noexcept {
    connecting_ = false;
    last_failure_ = cause;
    // No call was sent, whatever the cause would mean for one that was.
    const std::error_code told = may_have_run(cause) ? errc::connection_rejected : cause;
    log(context_.options.log, log_level::warning, "cannot connect to {}: {}", server_, cause);
    calls_.refuse_waiting(told);
    tell_waiters(told);
}

void client_core::tell_waiters(std::error_code outcome) noexcept {
    for (auto& waiter : std::exchange(waiters_, {})) {
        home_->post([tell = std::move(waiter), outcome] { tell(outcome); });
    }
}

void client_core::on_open() {
    connecting_ = false;
    open_ = true;
    log(context_.options.log, log_level::info, "connected to {} on {}", channel_->info().remote,
        channel_->info().device);
    calls_.attach(channel_->calls());
    tell_waiters({});
}

void client_core::on_closed(std::error_code cause) noexcept {
    const bool was_open = std::exchange(open_, false);
    calls_.detach();
    channel_.reset();
    if (closed_) { return; }
    if (!was_open) { return routes_->next_after(cause) ? try_route() : give_up(routes_->failure()); }

    last_failure_ = cause;
    log(context_.options.log, log_level::warning, "lost the connection to {}: {}", server_, cause);
    if (calls_.has_waiting()) { start_connecting(); }
}

}  // namespace rpcrdma::detail
