#pragma once

#include "xdr/src/cursor.hpp"

#include <rpcrdma/result.hpp>

#include <cstdint>

namespace rpcrdma::detail {

enum class remote_access : std::uint8_t { read, write };

/// One run of memory that the peer may reach.
struct exposure {
    std::uint32_t handle = 0;  ///< The key that goes on the wire.
    std::uint32_t length = 0;
    std::uint64_t offset = 0;  ///< The address by which the peer names the first byte.
    std::uint32_t token = 0;   ///< The registrar's own name for it.
};

/// Opens memory to the peer of one connection, and closes it again (RFC 8166, section 4.4). Providers implement it.
class registrar {
public:
    [[nodiscard]] virtual run_limits limits() const noexcept = 0;

    /// Exposes exactly `run`, which is not empty and obeys limits(), for that one kind of access under a fresh key.
    /// The memory stays alive until release(), but the list of pieces need not. Where the device lets us choose the
    /// offset, its top half is `xid`, which helps whoever reads a trace and hides our addresses.
    [[nodiscard]] virtual result<exposure> expose(cursor run, remote_access access, std::uint32_t xid) = 0;

    /// Ends an exposure, exactly once for each, whether or not the peer has invalidated it and also after the
    /// connection has closed. On an error the peer may still have access, until the connection is closed.
    [[nodiscard]] virtual std::error_code release(const exposure& exposed) noexcept = 0;

protected:
    ~registrar() = default;
};

}  // namespace rpcrdma::detail
