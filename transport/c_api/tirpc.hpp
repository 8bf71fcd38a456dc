#pragma once
/// What the CLIENT and the SVCXPRT have in common.

#include "transport/c_api/handles.hpp"
#include "transport/net/socket_address.hpp"
#include "transport/rpcbind/netid.hpp"

#include <rpcrdma/auth.hpp>

#include <rpc/rpc.h>

namespace rpcrdma::detail::c {

/// A loop whose destructor finishes what its client or server has left to do, so it must outlive them.
struct own_loop : rpcrdma_loop {
    own_loop() = default;
    own_loop(const own_loop&) = delete;
    own_loop& operator=(const own_loop&) = delete;
    ~own_loop() {
        guarded([this] { event_loop->finish(); });
    }
};

/// libtirpc wants a writable netid, and never writes to it.
inline char* tirpc_netid_of(const address& where) noexcept {
    const bool is_ipv6 = where.host.find(':') != std::string::npos;
    return const_cast<char*>(netid_of(where.scheme, is_ipv6));
}

/// Converts the address of one end of a connection, which is numeric.
inline socket_address socket_address_of(const address& end) {
    return socket_address::numeric(end.host, end.port).value_or(socket_address{});
}

inline netbuf netbuf_of(socket_address& where) noexcept {
    return {.maxlen = where.size(), .len = where.size(), .buf = const_cast<sockaddr*>(where.data())};
}

}  // namespace rpcrdma::detail::c
