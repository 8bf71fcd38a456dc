#pragma once
/// MPA's Request and Reply, and what the two sides make of them (RFC 5044, section 7.1; RFC 6581).

#include "transport/provider/iwarp/frame.hpp"

#include <rpcrdma/result.hpp>

#include <optional>
#include <span>
#include <vector>

namespace rpcrdma::detail::iwarp {

/// The Reads that we take at once, and the most that we issue. A power of two, because siw rounds up to one.
inline constexpr std::uint16_t max_read_depth = 128;

/// An MPA Request or Reply starts with this many bytes, and its private data follows.
inline constexpr std::size_t fixed_startup_bytes = 20;
inline constexpr std::size_t max_private_bytes = 512;

enum class side : std::uint8_t { initiator, responder };

/// An MPA Request or Reply, which RFC 5044 calls a startup frame.
struct startup_frame {
    bool markers = false;
    bool crc = false;
    bool rejected = false;
    std::uint8_t revision = 2;
    /// Whether the members from here to `outbound_reads` are sent.
    bool enhanced = false;
    bool peer_to_peer = false;
    bool ready_by_send = false;
    bool ready_by_write = false;
    bool ready_by_read = false;
    std::uint16_t inbound_reads = 0;
    std::uint16_t outbound_reads = 0;
    std::vector<std::byte> private_data = {};
};

/// What the MPA Request and Reply have settled for a stream.
struct negotiated {
    side role = side::initiator;
    bool crc = false;
    std::uint32_t read_depth = 0;
    /// The empty ready-to-receive message that the initiator sends first, if any.
    std::optional<operation> ready = {};
    /// Why the initiator cannot accept the Reply, if it cannot. It reports this in a Terminate.
    fault objection = fault::none;
};

std::vector<std::byte> encode_startup_frame(const startup_frame& message, side from);
/// Returns how many bytes of the startup frame are missing after `so_far`. Fails as soon as it cannot be such a frame.
result<std::size_t> startup_frame_needs(std::span<const std::byte> so_far, side from);
/// Parses a frame that startup_frame_needs() has found complete.
startup_frame parse_startup_frame(std::span<const std::byte> whole);

/// Parses only `revision` and `enhanced`, from the fixed bytes. A revision that we do not speak gives the nearest that
/// we do.
startup_frame parse_revision(std::span<const std::byte> start) noexcept;

startup_frame make_request(bool crc);
/// Rejects a peer that wants markers, which we cannot insert.
startup_frame make_reply(const startup_frame& request, bool crc);
negotiated agree(const startup_frame& request, const startup_frame& reply, side role) noexcept;

}  // namespace rpcrdma::detail::iwarp
