#include "transport/provider/providers.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {

providers make_providers(const connection_options& options) {
    return {make_verbs_provider(options), make_iwarp_provider(options)};
}

bool calls_for_iwarp(std::error_code verbs_error) noexcept {
    return verbs_error == errc::no_device || verbs_error == errc::no_device_for_address ||
           verbs_error == errc::verbs_left_out;
}

}  // namespace rpcrdma::detail
