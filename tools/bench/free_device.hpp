#pragma once

#include "transport/provider/provider.hpp"

namespace bench {

/// A provider that does next to nothing, so that a profile shows the engine alone. Both ends are on one loop, and a
/// Send is a copy into the other's Receive. It carries no chunks, and trusts its user.
std::shared_ptr<rpcrdma::detail::provider> make_free_device();

}  // namespace bench
