#include "tests/sim/fabric.hpp"

#include "tests/sim/device.hpp"
#include "tests/sim/endpoint.hpp"
#include "tests/sim/network.hpp"

namespace rpcrdma::sim {

fabric::fabric(detail::loop& event_loop) : network_{std::make_shared<network>(event_loop)} {}

// The tap may refer to things that go with the fabric.
fabric::~fabric() { network_->tap = nullptr; }

std::unique_ptr<detail::provider> fabric::make_provider(device_profile profile) {
    return make_device(network_, std::move(profile));
}

const std::vector<std::string>& fabric::violations() const noexcept { return network_->violations; }

const std::vector<std::string>& fabric::peer_faults() const noexcept { return network_->peer_faults; }

const device_counts& fabric::counts() const noexcept { return network_->counts(); }

const device_counts& fabric::counts(role side) const noexcept { return network_->counts(side); }

void fabric::tap(std::function<void(const transfer&)> watcher) { network_->tap = std::move(watcher); }

void fabric::inject(const fault& planned) { network_->faults.add(planned); }

void fabric::clear_faults() noexcept { network_->faults.clear(); }

std::size_t fabric::faults_fired() const noexcept { return network_->faults.fired(); }

void fabric::cut() {
    for (const auto& [id, each] : network_->endpoints()) { each->fail(device_errc::link_cut); }
}

void fabric::freeze() noexcept { network_->freeze(); }

void fabric::thaw() { network_->thaw(); }

void fabric::pause(const std::string& host) { network_->pause(host); }

void fabric::resume(const std::string& host) { network_->resume(host); }

void fabric::set_connects(connects fate) noexcept { network_->fate_of_connects = fate; }

}  // namespace rpcrdma::sim
