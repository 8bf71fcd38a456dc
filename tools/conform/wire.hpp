#pragma once
/// The transport header (RFC 8166, section 4) and the private data (RFC 8797), apart from the library's own codec.

#include "tools/conform/raw_peer.hpp"
#include "tools/conform/words.hpp"

#include <stdexcept>

namespace conform {

inline constexpr std::uint32_t rdma_msg = 0, rdma_nomsg = 1, rdma_msgp = 2, rdma_done = 3, rdma_error = 4;
inline constexpr std::uint32_t err_vers = 1, err_chunk = 2;
/// Of a header with three empty lists.
inline constexpr std::uint32_t plain_header_bytes = 28;

/// RFC 8797's record, for thresholds that are given in KiB.
inline blob private_data(std::uint32_t send, std::uint32_t receive, bool invalidation = false) {
    return to_bytes({0xf6ab0e18, 0x01000000 | (invalidation ? 0x10000U : 0) | (send - 1) << 8U | (receive - 1)});
}

struct wire_segment {
    wire_segment(std::uint32_t rkey, std::uint32_t size, std::uint64_t address)
        : handle{rkey}, length{size}, offset{address} {}
    wire_segment(const conform::raw_peer::segment& exposed)
        : wire_segment{exposed.handle, exposed.length, exposed.offset} {}

    [[nodiscard]] wire_segment cut(std::uint32_t size, std::uint32_t skip = 0) const {
        return {handle, size, offset + skip};
    }
    [[nodiscard]] words encoded() const { return words{handle, length} + hyper(offset); }

    bool operator==(const wire_segment&) const = default;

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

    /// Takes a header off the front of `message`. Throws std::out_of_range unless it is well formed.
    static wire_header take(words& message) {
        std::size_t at = 0;
        const auto word = [&] { return message.at(at++); };
        const auto more = [&] {
            if (message.at(at) > 1) { throw std::out_of_range{"not a boolean"}; }
            return word() == 1;
        };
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
        if (fixed[1] != 1) { throw std::out_of_range{"another version"}; }
        wire_header header{fixed[0], fixed[2], fixed[3]};
        while (more()) {
            const std::uint32_t position = word();
            header.reads.emplace_back(position, segment());
        }
        while (more()) { header.writes.push_back(chunk()); }
        if (more()) { header.reply = chunk(); }
        message = part(message, at);
        return header;
    }
};

}  // namespace conform
