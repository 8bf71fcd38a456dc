#pragma once
/// Where a test's clients and servers live: one loop, and providers that reach each other.

#include "tests/sim/fabric.hpp"
#include "tests/sim/virtual_loop.hpp"
#include "transport/provider/providers.hpp"

namespace rpcrdma::test {

class world {
public:
    virtual ~world() = default;

    [[nodiscard]] virtual std::shared_ptr<detail::loop> event_loop() = 0;
    [[nodiscard]] virtual detail::providers devices(sim::role side, const connection_options& options) = 0;
    /// With port 0.
    [[nodiscard]] virtual address local() const = 0;
    /// False if it takes far longer than any test should.
    [[nodiscard]] virtual bool run_until(const std::function<bool()>& done) = 0;
    /// Runs what is under way to its end.
    virtual void settle() = 0;
};

/// Real providers, on Asio and in real time.
std::unique_ptr<world> make_real_world(const address& local);

/// The strict device on virtual time. At its end it fails the test for each rule of the device that was broken and,
/// unless `rough`, for each wrong that one end did to the other.
class sim_world final : public world {
public:
    explicit sim_world(const sim::device_profile& both = {}) : client_device{both}, server_device{both} {}
    sim_world(const sim_world&) = delete;
    sim_world& operator=(const sim_world&) = delete;
    ~sim_world() override;

    [[nodiscard]] std::shared_ptr<detail::loop> event_loop() override { return loop; }
    [[nodiscard]] detail::providers devices(sim::role side, const connection_options& options) override;
    [[nodiscard]] address local() const override { return {transport::verbs, "127.0.0.1", 0}; }
    [[nodiscard]] bool run_until(const std::function<bool()>& done) override {
        return loop->run_until(done, std::chrono::minutes{5});
    }
    void settle() override { loop->advance(std::chrono::milliseconds{100}); }

    sim::device_profile client_device;
    sim::device_profile server_device;
    bool rough = false;
    std::shared_ptr<sim::virtual_loop> loop = std::make_shared<sim::virtual_loop>();
    sim::fabric net{*loop};
};

/// A card with type 2 windows.
sim::device_profile with_windows(sim::device_profile profile = {});

}  // namespace rpcrdma::test
