#pragma once

#include "tests/sim/network.hpp"

namespace rpcrdma::sim {

/// Makes the provider of one simulated card, with its listeners and connect requests.
std::unique_ptr<detail::provider> make_device(std::shared_ptr<network> shared, device_profile profile);

}  // namespace rpcrdma::sim
