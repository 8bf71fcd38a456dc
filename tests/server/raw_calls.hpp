#pragma once
/// Calls to the test server, written out by hand for a mock_socket.

#include "tests/support/endpoints.hpp"
#include "tests/transport/net/mock_socket.hpp"
#include "tests/transport/provider/iwarp/mock_frames.hpp"
#include "tests/transport/rdma/mock_peer.hpp"

namespace rpcrdma::test {

inline blob as_record(const words& message) {
    return to_bytes(words{0x80000000 | static_cast<std::uint32_t>(4 * message.size())} + message);
}

/// Returns a connection that has had the reply to a NULL call, on `tcp` or `iwarp`.
inline mock_socket connect_and_call(world& place, const address& server, const std::string& source = {}) {
    mock_socket peer = mock_socket::connect(place, server, source);
    if (server.scheme == transport::tcp) {
        peer.write(as_record(rpc_call(1, 0)));
        REQUIRE(peer.read(28).size() == 28);
        return peer;
    }
    const xdr::bytes key = xdr::bytes::copy_of("MPA ID Req Frame");
    peer.write(blob{key.begin(), key.end()} + to_bytes({0x00010000}));
    REQUIRE(peer.read(28).size() == 28);
    peer.write(send_frame(1, to_bytes(words{1, 1, 32, 0, 0, 0, 0} + rpc_call(1, 0))));
    REQUIRE(peer.read(76).size() == 76);
    return peer;
}

}  // namespace rpcrdma::test
