#pragma once

#include "tests/sim/network.hpp"

namespace rpcrdma::sim {

/// The lkeys of one QP. Its functions throw `violation`.
class lkey_table {
public:
    lkey_table(network& shared, const detail::capabilities& device) noexcept : network_{shared}, device_{device} {}

    [[nodiscard]] std::uint32_t register_local(const xdr::bytes& memory, detail::local_use use);
    /// Checks that the device may use `piece` in this way, now.
    void check(const detail::sge& piece, detail::local_use use) const;

private:
    struct pinned {
        /// This also keeps the arena's address from being used again.
        std::weak_ptr<const detail::arena_state> arena;
        detail::local_use use;
    };

    network& network_;
    const detail::capabilities& device_;
    std::map<const detail::arena_state*, std::uint32_t> keys_;
    std::map<std::uint32_t, pinned> lkeys_;
};

}  // namespace rpcrdma::sim
