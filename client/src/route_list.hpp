#pragma once

#include "transport/net/socket_address.hpp"

#include <vector>

namespace rpcrdma::detail {

/// The routes to a server that one attempt to connect tries in turn: each of its addresses, and for `rdma://` each by
/// `verbs` and then, if no device reaches it, by `iwarp`.
class route_list {
public:
    /// `addresses` must not be empty.
    route_list(transport scheme, std::vector<socket_address> addresses) noexcept;

    [[nodiscard]] const socket_address& server() const noexcept { return addresses_[index_]; }
    [[nodiscard]] transport provider() const noexcept { return provider_; }

    /// Records `failure` and moves to the next route, or stays if this one is worth another try. Returns false if there
    /// is none.
    [[nodiscard]] bool next_after(std::error_code failure) noexcept;
    /// Returns the most informative failure so far.
    [[nodiscard]] std::error_code failure() const noexcept { return failure_; }

private:
    transport scheme_;
    std::vector<socket_address> addresses_;
    std::size_t index_ = 0;
    transport provider_;
    std::error_code failure_;
    unsigned port_clashes_ = 0;
};

}  // namespace rpcrdma::detail
