#include "client/src/route_list.hpp"

#include "transport/provider/providers.hpp"

#include <rpcrdma/error.hpp>

namespace rpcrdma::detail {
namespace {

constexpr unsigned max_repeats = 4;
constexpr std::chrono::milliseconds max_first_wait{2000};

std::chrono::milliseconds first_wait(std::chrono::milliseconds timeout) noexcept {
    return std::min(timeout / 2, max_first_wait);
}

/// The connection manager draws a client's port without asking TCP, so on siw that port may turn out to be taken. A
/// server that finds a connection stale ends the old one.
bool is_worth_repeating(std::error_code verbs_error) noexcept {
    return verbs_error == errc::address_in_use || verbs_error == errc::stale_connection;
}

/// Whether the fabric or the server's host may be what lacks RDMA. A server that rejects us has it.
bool may_be_remote_lack(std::error_code verbs_error) noexcept {
    const bool is_refused = verbs_error == std::errc::connection_refused && verbs_error != errc::connection_rejected;
    return is_refused || verbs_error == errc::connect_timed_out || verbs_error == errc::no_route ||
           verbs_error == errc::queue_pair_failed;
}

/// Ranks a failure by how far the attempt got.
/// A host often has an address that this one cannot use, or on which its server does not listen.
int progress_of(std::error_code failure) noexcept {
    if (!failure || lacks_device(failure) || failure == errc::bad_source || failure == errc::no_route ||
        failure == std::errc::address_family_not_supported) {
        return 0;
    }
    return failure == errc::connection_refused ? 1 : 2;
}

}  // namespace

route_list::route_list(transport scheme, std::vector<socket_address> addresses, std::chrono::milliseconds timeout,
                       bool trusts_verbs) noexcept
    : scheme_{scheme}, addresses_{std::move(addresses)}, timeout_{timeout}, trusts_verbs_{trusts_verbs} {
    start_address();
}

bool route_list::next_after(std::error_code failure) noexcept {
    if (way_.kind == transport::verbs && is_worth_repeating(failure) && repeats_ < max_repeats) {
        ++repeats_;
        return true;
    }
    if (progress_of(failure) >= progress_of(failure_)) { failure_ = failure; }

    // After a silence, the time that is left is shared.
    const std::chrono::milliseconds left = timeout_ - first_wait(timeout_);
    const bool may_fall_back = std::exchange(has_iwarp_ahead_, false);
    if (may_fall_back && (lacks_device(failure) || (!trusts_verbs_ && may_be_remote_lack(failure)))) {
        way_ = {transport::iwarp, failure == errc::connect_timed_out ? left / 2 : timeout_, failure};
        return true;
    }
    if (way_.verbs_failure == errc::connect_timed_out) {
        way_ = {transport::verbs, failure == std::errc::timed_out ? left / 2 : left};
        return true;
    }
    ++index_;
    if (index_ == addresses_.size()) { return false; }
    start_address();
    return true;
}

void route_list::start_address() noexcept {
    way_ = {first_provider(scheme_, server()), timeout_};
    has_iwarp_ahead_ = scheme_ == transport::rdma && way_.kind == transport::verbs;
    if (has_iwarp_ahead_ && !trusts_verbs_) { way_.timeout = first_wait(timeout_); }
}

}  // namespace rpcrdma::detail
