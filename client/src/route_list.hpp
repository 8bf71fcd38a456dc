#pragma once

#include "transport/net/socket_address.hpp"

#include <vector>

namespace rpcrdma::detail {

/// The ways to a server that one attempt to connect tries in turn: each of its addresses, and for `rdma://` each by
/// `verbs` and then, if no device reaches it, by `iwarp`.
class route_list {
public:
    /// There is at least one address.
    route_list(transport scheme, std::vector<socket_address> addresses) noexcept;

    [[nodiscard]] const socket_address& server() const noexcept { return addresses_[index_]; }
    [[nodiscard]] transport provider() const noexcept { return provider_; }

    /// Returns whether there is another way.
    [[nodiscard]] bool next_after(std::error_code failure) noexcept;
    /// Of all the failures, the one that says most.
    [[nodiscard]] std::error_code failure() const noexcept { return failure_; }

private:
    transport scheme_;
    std::vector<socket_address> addresses_;
    std::size_t index_ = 0;
    transport provider_;
    std::error_code failure_;
};

}  // namespace rpcrdma::detail
