#include "transport/provider/providers.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {

providers make_providers(const connection_options& options) {
    return {make_verbs_provider(options), make_iwarp_provider(options)};
}

transport first_provider(transport scheme, const socket_address& host) noexcept {
    if (scheme != transport::rdma) { return scheme; }
    // The connection manager gives a loopback address to whichever device comes first, and only some can use it.
    return host.is_loopback() ? transport::iwarp : transport::verbs;
}

bool lacks_device(std::error_code verbs_error) noexcept {
    return verbs_error == errc::no_device || verbs_error == errc::no_device_for_address ||
           verbs_error == errc::verbs_left_out;
}

}  // namespace rpcrdma::detail
