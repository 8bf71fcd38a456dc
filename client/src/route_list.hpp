#pragma once

#include "transport/net/socket_address.hpp"
#include "transport/rdma/role_options.hpp"

#include <vector>

namespace rpcrdma::detail {

/// The routes to a server that one attempt to connect tries in turn: each of its addresses, and for `rdma://` each by
/// `verbs` and then by `iwarp`. So that `iwarp` comes soon, `verbs` gets little time at first. If it was silent and
/// `iwarp` fails too, `verbs` gets the rest.
class route_list {
public:
    /// `addresses` must not be empty. With `trusts_verbs`, only a lack of devices leads to `iwarp`.
    route_list(transport scheme, std::vector<socket_address> addresses, std::chrono::milliseconds timeout,
               bool trusts_verbs = false) noexcept;

    [[nodiscard]] const socket_address& server() const noexcept { return addresses_[index_]; }
    [[nodiscard]] const approach& way() const noexcept { return way_; }

    /// Records `failure` and moves to the next route, or stays if this one is worth another try. Returns false if there
    /// is none.
    [[nodiscard]] bool next_after(std::error_code failure) noexcept;
    /// Returns the most informative failure so far.
    [[nodiscard]] std::error_code failure() const noexcept { return failure_; }

private:
    void start_address() noexcept;

    transport scheme_;
    std::vector<socket_address> addresses_;
    std::chrono::milliseconds timeout_;
    bool trusts_verbs_;
    std::size_t index_ = 0;
    approach way_{};
    bool has_iwarp_ahead_ = false;
    std::error_code failure_;
    unsigned repeats_ = 0;
};

}  // namespace rpcrdma::detail
