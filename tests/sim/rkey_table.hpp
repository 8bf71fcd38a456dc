#pragma once

#include "tests/sim/network.hpp"

namespace rpcrdma::sim {

/// Memory in order, as the device sees it.
using extents = std::vector<std::span<std::byte>>;

/// The memory that one QP has registered for its peer. Its functions throw `violation` or `peer_fault`.
class rkey_table {
public:
    rkey_table(network& shared, const device_profile& profile, role side) noexcept
        : network_{shared}, profile_{profile}, side_{side} {}

    [[nodiscard]] detail::remote_mr register_remote(detail::cursor run, detail::remote_access access,
                                                    std::uint32_t xid);
    /// Unless it `revokes`, the peer keeps whatever access it has.
    void deregister(const detail::remote_mr& exposed, bool connected, bool revokes);
    /// Forgets all that were not deregistered, and returns how many those were.
    std::size_t abandon() noexcept;

    /// A `bind` or `invalidate` goes through accept() when it is posted, and through carry_out() when it takes effect.
    void accept(const detail::work_request& request);
    void carry_out(const detail::work_request& request);

    /// These two act for the peer.
    [[nodiscard]] extents reach(std::uint32_t handle, std::uint64_t offset, std::size_t length,
                                detail::remote_access access) const;
    void invalidate_remotely(std::uint32_t handle);

private:
    enum class phase : std::uint8_t { unbound, binding, open, invalidated };

    struct entry {
        detail::remote_mr named;
        detail::remote_access access;
        extents memory;
        phase now;
        bool invalidation_posted = false;
    };

    [[nodiscard]] entry& held(std::uint32_t index, const char* action);
    [[nodiscard]] bool is_open(std::uint32_t handle) const noexcept;
    void count_release(const entry& ended) noexcept;

    network& network_;
    const device_profile& profile_;
    role side_;
    std::map<std::uint32_t, entry> by_handle_;
    /// The rkey of each index that has not been deregistered.
    std::map<std::uint32_t, std::uint32_t> handle_of_token_;
};

}  // namespace rpcrdma::sim
