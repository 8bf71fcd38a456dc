#pragma once
/// What the registration engine needs of a device. Each provider's queue pair implements it.

#include "xdr/src/cursor.hpp"

#include <rpcrdma/result.hpp>

#include <cstdint>

namespace rpcrdma::detail {

enum class remote_access : std::uint8_t { read, write };

/// One run of memory that the peer may reach: a memory region (MR) or a memory window (MW).
struct remote_mr {
    std::uint32_t rkey = 0;  ///< The segment's handle on the wire. iWARP calls it an STag.
    std::uint32_t length = 0;
    std::uint64_t offset = 0;  ///< The address by which the peer names the first byte.
    std::uint32_t index = 0;   ///< The registrar's own name for the registration.
};

/// How one connection makes rkeys valid and invalid.
struct registration_strategy {
    /// An rkey is valid from a posted `bind` until a posted `invalidate` or the peer's Send With Invalidate, and only
    /// then is it deregistered. Otherwise it is valid from register_remote() until deregister().
    bool binds_windows = false;
    /// deregister() stops all access at once, even one that is under way, which may fail the connection. Otherwise
    /// only closing the connection takes memory back from a peer that has not replied.
    bool revokes_at_once = false;
    /// The peer may invalidate any rkey that register_remote() returns (RFC 8797, section 3.2).
    bool takes_invalidation = false;
    /// Memory in an arena that `may_stay_open` gets that arena's one rkey, which lasts as long as the arena.
    bool keeps_rights = false;
};

/// Opens memory to the peer of one connection, and closes it again (RFC 8166, section 4.4).
class registrar {
public:
    [[nodiscard]] virtual run_limits limits() const noexcept = 0;

    /// Registers exactly `run`, which is not empty and obeys limits(), for that one kind of access under a fresh rkey.
    /// The memory stays alive until deregister(), but the list of pieces need not. Where the device lets us choose the
    /// offset, its top half is `xid`, which helps whoever reads a trace and hides our addresses.
    [[nodiscard]] virtual result<remote_mr> register_remote(cursor run, remote_access access, std::uint32_t xid) = 0;

    /// Ends a registration. It is called exactly once for each, whether or not the peer has invalidated the rkey, and
    /// also after the connection has closed. After an error the peer may have access until the connection is closed.
    [[nodiscard]] virtual std::error_code deregister(const remote_mr& registered) noexcept = 0;

protected:
    ~registrar() = default;
};

}  // namespace rpcrdma::detail
