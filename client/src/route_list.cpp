#include "client/src/route_list.hpp"

#include "transport/provider/providers.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

/// The connection manager draws a client's port without asking TCP, so on siw that port may turn out to be taken.
constexpr unsigned max_port_clashes = 4;

transport first_provider(transport scheme) noexcept { return scheme == transport::rdma ? transport::verbs : scheme; }

/// Ranks a failure by how far the attempt got.
/// A host often has an address that this one cannot use, or on which its server does not listen.
int progress_of(std::error_code failure) noexcept {
    if (!failure || calls_for_iwarp(failure) || failure == errc::no_route ||
        failure == std::errc::address_family_not_supported) {
        return 0;
    }
    return failure == errc::connection_refused ? 1 : 2;
}

}  // namespace

route_list::route_list(transport scheme, std::vector<socket_address> addresses) noexcept
    : scheme_{scheme}, addresses_{std::move(addresses)}, provider_{first_provider(scheme)} {}

bool route_list::next_after(std::error_code failure) noexcept {
    if (provider_ == transport::verbs && failure == errc::address_in_use && port_clashes_ < max_port_clashes) {
        ++port_clashes_;
        return true;
    }
    if (progress_of(failure) >= progress_of(failure_)) { failure_ = failure; }
    if (scheme_ == transport::rdma && provider_ == transport::verbs && calls_for_iwarp(failure)) {
        provider_ = transport::iwarp;
        return true;
    }
    provider_ = first_provider(scheme_);
    ++index_;
    return index_ < addresses_.size();
}

}  // namespace rpcrdma::detail
