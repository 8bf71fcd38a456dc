#include "server/src/shard.hpp"

#include "transport/src/log.hpp"

namespace rpcrdma::detail {
namespace {

/// A client on its way to its loop.
struct arrival {
    arrival(std::shared_ptr<server_state> server, entrance::visitor knocking) noexcept
        : place{std::move(server)}, client{std::move(knocking)} {}

    connection_place place;
    entrance::visitor client;
};

}  // namespace

class shard::connection final : channel::observer {
public:
    connection(shard& owner, std::shared_ptr<arrival> arrived)
        : owner_{owner}, arrived_{std::move(arrived)}, channel_{arrived_->client(owner.context_, *this)} {}

    void close() noexcept { channel_->close(errc::closed); }

    std::list<connection>::iterator position;

private:
    void on_open() override {
        const log_sink& sink = owner_.context_.options.log;
        const auto& admit = owner_.server_->options.admit;
        if (admit && !admit(channel_->info())) { return channel_->close(errc::not_admitted); }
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
                "turned away a client that sent no iWARP greeting; it may expect plain TCP RPC");
        } else if (cause != errc::closed) {
            log(sink, log_level::warning, "could not accept a client: {}", cause);
        }
        if (responder_) { responder_->finish(); }
        owner_.connections_.erase(position);
    }

    shard& owner_;
    std::shared_ptr<arrival> arrived_;
    std::unique_ptr<channel> channel_;
    std::optional<responder> responder_;
};

shard::shard(std::shared_ptr<loop> home, std::shared_ptr<server_state> server)
    : home_{std::move(home)},
      server_{std::move(server)},
      context_{.home = *home_,
               .options = server_->options.connection,
               .memory = server_->memory,
               .max_fetch_bytes = server_->options.max_fetch_bytes,
               .place_chunk = server_->options.place_chunk} {}

shard::~shard() = default;

void shard::listen(std::unique_ptr<entrance> bound, entrance::dealer deal) {
    home_->post([self = shared_from_this(), taken = std::shared_ptr{std::move(bound)}, deal = std::move(deal)] {
        self->listeners_.push_back(taken);
        taken->start(*self->home_, deal, [&sink = self->context_.options.log](std::error_code error) {
            log(sink, log_level::error, "cannot take connections: {}", error);
        });
    });
}

void shard::adopt(entrance::visitor client) {
    auto arrived = std::make_shared<arrival>(server_, std::move(client));
    if (!arrived->place.granted()) {
        return log(context_.options.log, log_level::warning,
                   "rejected a client: there are {} connections, which is max_connections",
                   server_->options.max_connections);
    }
    home_->post([self = shared_from_this(), arrived = std::move(arrived)] {
        if (self->server_->services.withdrawn()) { return; }
        try {
            self->connections_.emplace_front(*self, arrived);
            self->connections_.front().position = self->connections_.begin();
        } catch (const std::bad_alloc&) {
            log(self->context_.options.log, log_level::error, "could not accept a client: {}",
                make_error_code(errc::out_of_memory));
        }
    });
}

void shard::close(std::shared_ptr<shard> self) {
    const std::shared_ptr<loop> home = self->home_;
    home->post([closing = std::move(self)] {
        closing->listeners_.clear();
        for (connection& each : closing->connections_) { each.close(); }
        closing->home_->post([closing] {});  // They finish at the end of this turn.
    });
}

}  // namespace rpcrdma::detail
