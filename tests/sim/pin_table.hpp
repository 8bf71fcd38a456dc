#pragma once

#include "tests/sim/network.hpp"

namespace rpcrdma::sim {

/// The local keys of one queue pair. Its functions throw `violation`.
class pin_table {
public:
    pin_table(network& shared, const detail::abilities& device) noexcept : network_{shared}, device_{device} {}

    [[nodiscard]] std::uint32_t pin(const xdr::bytes& memory, detail::local_use use);
    /// That the device may use `piece` in this way, now.
    void check(const detail::local_piece& piece, detail::local_use use) const;

private:
    struct pinned {
        /// Also keeps the region's address from being used again.
        std::weak_ptr<const detail::region> arena;
        detail::local_use use;
    };

    network& network_;
    const detail::abilities& device_;
    std::map<const detail::region*, std::uint32_t> keys_;
    std::map<std::uint32_t, pinned> pins_;
};

}  // namespace rpcrdma::sim
