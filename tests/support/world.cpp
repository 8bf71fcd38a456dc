#include "tests/support/world.hpp"

#include "tests/support/catch.hpp"
#include "transport/loop/asio_loop.hpp"

#include <boost/asio/io_context.hpp>

namespace rpcrdma::test {
namespace {

class real_world final : public world {
public:
    explicit real_world(address local) : local_{std::move(local)} {}

    [[nodiscard]] std::shared_ptr<detail::loop> event_loop() override { return loop_; }
    [[nodiscard]] detail::providers devices(sim::role /*side*/, const connection_options& options) override {
        return detail::make_providers(options);
    }
    [[nodiscard]] address local() const override { return local_; }

    [[nodiscard]] bool run_until(const std::function<bool()>& done) override {
        const auto limit = loop_->now() + std::chrono::minutes{1};
        while (!done() && loop_->now() < limit) {
            io_.restart();
            io_.run_one_for(std::chrono::milliseconds{1});  // The condition may be about another thread or process.
        }
        return done();
    }
    void settle() override {
        do { io_.restart(); } while (io_.poll() > 0);
    }

private:
    address local_;
    boost::asio::io_context io_;
    std::shared_ptr<detail::loop> loop_ = detail::make_asio_loop(io_.get_executor());
};

}  // namespace

std::unique_ptr<world> make_real_world(const address& local) { return std::make_unique<real_world>(local); }

sim_world::~sim_world() {
    settle();
    CHECK(net.violations() == std::vector<std::string>{});
    if (!rough) { CHECK(net.peer_faults() == std::vector<std::string>{}); }
    CHECK(net.counts().valid_rkeys == 0);
    CHECK(net.counts().open_queue_pairs == 0);
}

detail::providers sim_world::devices(sim::role side, const connection_options& /*options*/) {
    const std::shared_ptr<detail::provider> device =
        net.make_provider(side == sim::role::client ? client_device : server_device);
    return {device, device};
}

sim::device_profile with_windows(sim::device_profile profile) {
    profile.capabilities.registration.binds_windows = true;
    profile.capabilities.registration.takes_invalidation = true;
    profile.capabilities.registration.revokes_at_once = false;
    return profile;
}

}  // namespace rpcrdma::test
