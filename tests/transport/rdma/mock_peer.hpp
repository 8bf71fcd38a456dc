#pragma once
/// A peer that speaks RPC-over-RDMA by hand, on the simulated device.

#include "tests/support/endpoints.hpp"
#include "tests/support/words.hpp"
#include "tools/conform/wire.hpp"

namespace rpcrdma::test {

using conform::err_chunk, conform::err_vers;
using conform::private_data;
using conform::rdma_done, conform::rdma_error, conform::rdma_msg, conform::rdma_msgp, conform::rdma_nomsg;
using conform::wire_chunk, conform::wire_header, conform::wire_segment;

/// With AUTH_NONE: 40 bytes and 24.
inline words rpc_call(std::uint32_t xid, std::uint32_t procedure, std::uint32_t program = ping::program) {
    return {xid, 0, 2, program, ping::version, procedure, 0, 0, 0, 0};
}
inline words rpc_reply(std::uint32_t xid, std::uint32_t status = 0) { return {xid, 1, 0, 0, 0, status}; }

class mock_peer {
public:
    mock_peer(sim_world& place, const sim::device_profile& profile, conform::raw_options options)
        : place_{place}, device_{place.net.make_provider(profile)}, raw{*device_, *place.loop, std::move(options)} {}

    void send(const words& message, std::optional<std::uint32_t> invalidate = {}) {
        raw.send(to_bytes(message), invalidate);
    }
    /// Waits for the next message.
    words receive() {
        REQUIRE(place_.run_until([this] { return !raw.inbox().empty(); }));
        invalidated = raw.inbox().front().invalidated;
        words message = to_words(raw.inbox().front().bytes);
        raw.inbox().pop_front();
        return message;
    }
    [[nodiscard]] std::size_t unread() {
        place_.settle();
        return raw.inbox().size();
    }
    [[nodiscard]] bool is_connected() {
        place_.settle();
        return raw.established() && !raw.failure();
    }

private:
    sim_world& place_;
    std::unique_ptr<detail::provider> device_;

public:
    conform::raw_peer raw;
    /// By the last message received.
    std::optional<std::uint32_t> invalidated;
};

}  // namespace rpcrdma::test
