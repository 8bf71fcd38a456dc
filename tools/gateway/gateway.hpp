#pragma once

#include "settings.hpp"

#include <rpcrdma/statistics.hpp>

#include <memory>

namespace gateway {

/// Listens, and gives each client a bridge, on threads of its own for as long as it lives.
class front {
public:
    /// Throws a std::runtime_error that names what it could not bind.
    explicit front(const settings& chosen);
    front(const front&) = delete;
    front& operator=(const front&) = delete;
    ~front();

    /// Takes no more calls, and waits a while for the replies to those that it has.
    void drain();
    /// Of the clients' NFS connections. On any thread, but not during drain().
    [[nodiscard]] rpcrdma::snapshot statistics() const;
    [[nodiscard]] const std::vector<rpcrdma::address>& addresses() const noexcept { return addresses_; }

private:
    struct parts;

    std::unique_ptr<parts> parts_;
    std::vector<rpcrdma::address> addresses_;
};

}  // namespace gateway
