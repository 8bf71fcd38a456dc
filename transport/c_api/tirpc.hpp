#pragma once
/// What the CLIENT and the SVCXPRT have in common.

#include "transport/c_api/handles.hpp"
#include "transport/net/socket_address.hpp"

#include <rpcrdma/auth.hpp>

#include <rpc/rpc.h>

namespace rpcrdma::detail::c {

/// It finishes what its client or server has left, and so must end after that.
struct own_loop : rpcrdma_loop {
    own_loop() = default;
    own_loop(const own_loop&) = delete;
    own_loop& operator=(const own_loop&) = delete;
    ~own_loop() {
        guarded([this] { event_loop->finish(); });
    }
};

/// libtirpc wants it writable, and never writes to it. RFC 5665, section 5.1, has the names.
inline char* netid_of(const address& where) noexcept {
    const bool is_ipv6 = where.host.find(':') != std::string::npos;
    if (where.scheme == transport::tcp) { return const_cast<char*>(is_ipv6 ? "tcp6" : "tcp"); }
    return const_cast<char*>(is_ipv6 ? "rdma6" : "rdma");
}

/// Of one end of a connection.
inline socket_address socket_address_of(const address& end) {
    return socket_address::numeric(end.host, end.port).value_or(socket_address{});
}

inline netbuf netbuf_of(socket_address& where) noexcept {
    return {.maxlen = where.size(), .len = where.size(), .buf = const_cast<sockaddr*>(where.data())};
}

}  // namespace rpcrdma::detail::c
