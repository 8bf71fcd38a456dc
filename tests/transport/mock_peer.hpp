#pragma once
/// A peer that speaks RPC-over-RDMA by hand, on the simulated device.

#include "tests/sim/raw_peer.hpp"
#include "tests/support/endpoints.hpp"
#include "tests/support/words.hpp"

namespace rpcrdma::test {

inline constexpr std::uint32_t rdma_msg = 0, rdma_nomsg = 1, rdma_msgp = 2, rdma_done = 3, rdma_error = 4;
inline constexpr std::uint32_t err_vers = 1, err_chunk = 2;

/// Sizes in KiB.
inline blob private_data(std::uint32_t send, std::uint32_t receive, bool invalidation = false) {
    return to_bytes({0xf6ab0e18, 0x01000000 | (invalidation ? 0x10000U : 0) | (send - 1) << 8U | (receive - 1)});
}

struct wire_segment {
    wire_segment(std::uint32_t key, std::uint32_t size, std::uint64_t address)
        : handle{key}, length{size}, offset{address} {}
    wire_segment(const sim::raw_peer::segment& exposed)
        : wire_segment{exposed.handle, exposed.length, exposed.offset} {}

    [[nodiscard]] wire_segment cut(std::uint32_t size, std::uint32_t skip = 0) const {
        return {handle, size, offset + skip};
    }
    [[nodiscard]] words encoded() const { return words{handle, length} + hyper(offset); }

    std::uint32_t handle;
    std::uint32_t length;
    std::uint64_t offset;
};

using wire_chunk = std::vector<wire_segment>;

struct wire_header {
    std::uint32_t xid = 1;
    std::uint32_t credits = 128;
    std::uint32_t type = rdma_msg;
    std::vector<std::pair<std::uint32_t, wire_segment>> reads = {};
    std::vector<wire_chunk> writes = {};
    std::optional<wire_chunk> reply = {};

    [[nodiscard]] words encoded() const {
        const auto chunk = [](const wire_chunk& segments) {
            words all{1, static_cast<std::uint32_t>(segments.size())};
            for (const wire_segment& each : segments) { all = all + each.encoded(); }
            return all;
        };
        words all{xid, 1, credits, type};
        for (const auto& [position, source] : reads) { all = all + words{1, position} + source.encoded(); }
        all.push_back(0);
        for (const wire_chunk& each : writes) { all = all + chunk(each); }
        all.push_back(0);
        return all + (reply ? chunk(*reply) : words{0});
    }

    /// Takes a header that is well formed off the front of `message`.
    static wire_header take(words& message) {
        std::size_t at = 0;
        const auto word = [&] { return message.at(at++); };
        const auto segment = [&] {
            const words four{word(), word(), word(), word()};
            return wire_segment{four[0], four[1], std::uint64_t{four[2]} << 32U | four[3]};
        };
        const auto chunk = [&] {
            wire_chunk segments;
            for (std::uint32_t count = word(); count > 0; --count) { segments.push_back(segment()); }
            return segments;
        };
        const words fixed{word(), word(), word(), word()};
        REQUIRE(fixed[1] == 1);
        wire_header header{fixed[0], fixed[2], fixed[3]};
        while (word() == 1) {
            const std::uint32_t position = word();
            header.reads.emplace_back(position, segment());
        }
        while (word() == 1) { header.writes.push_back(chunk()); }
        if (word() == 1) { header.reply = chunk(); }
        message = part(message, at);
        return header;
    }
};

/// With AUTH_NONE: 40 bytes and 24.
inline words rpc_call(std::uint32_t xid, std::uint32_t procedure, std::uint32_t program = ping::program) {
    return {xid, 0, 2, program, ping::version, procedure, 0, 0, 0, 0};
}
inline words rpc_reply(std::uint32_t xid, std::uint32_t status = 0) { return {xid, 1, 0, 0, 0, status}; }

class mock_peer {
public:
    mock_peer(sim_world& place, const sim::device_profile& profile, sim::raw_options options)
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
    sim::raw_peer raw;
    /// By the last message received.
    std::optional<std::uint32_t> invalidated;
};

}  // namespace rpcrdma::test
