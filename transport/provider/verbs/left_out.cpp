/// Stands in for this folder in a build without rdma-core.

#include "transport/provider/provider.hpp"

#include <rpcrdma/devices.hpp>
#include <rpcrdma/error.hpp>

namespace rpcrdma {

std::unique_ptr<detail::provider> detail::make_verbs_provider(const connection_options& /*options*/) { return nullptr; }

result<std::vector<device_info>> list_devices() { return errc::verbs_left_out; }

}  // namespace rpcrdma
