#include "transport/provider/iwarp/handshake.hpp"

#include <rpcrdma/error.hpp>

#include <algorithm>
#include <string_view>

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::size_t flags_at = 16;
constexpr std::size_t revision_at = 17;
constexpr std::size_t length_at = 18;
constexpr std::size_t depths_bytes = 4;

constexpr unsigned markers_bit = 0x80;
constexpr unsigned crc_bit = 0x40;
constexpr unsigned rejected_bit = 0x20;
constexpr unsigned enhanced_bit = 0x10;
/// Each depth shares its 16 bits with two flags.
constexpr unsigned first_flag = 0x8000;
constexpr unsigned second_flag = 0x4000;
/// All ones also means "left to the upper layer" (RFC 6581, section 9.1).
constexpr std::uint16_t depth_mask = 0x3fff;

std::span<const std::byte> key_of(side from) noexcept {
    const std::string_view key = from == side::initiator ? "MPA ID Req Frame" : "MPA ID Rep Frame";
    return std::as_bytes(std::span{key});
}

constexpr unsigned bit(bool set, unsigned mask) noexcept { return set ? mask : 0; }

bool is_enhanced(std::span<const std::byte> start) noexcept {
    return std::to_integer<int>(start[revision_at]) == 2 &&
           (std::to_integer<unsigned>(start[flags_at]) & enhanced_bit) != 0;
}

std::optional<operation> first_ready(const startup_frame& reply) noexcept {
    if (reply.ready_by_write) { return operation::write; }
    if (reply.ready_by_read) { return operation::read_request; }
    return reply.ready_by_send ? std::optional{operation::send} : std::nullopt;
}

}  // namespace

std::vector<std::byte> encode_startup_frame(const startup_frame& message, side from) {
    const std::size_t private_bytes = (message.enhanced ? depths_bytes : 0) + message.private_data.size();
    std::vector<std::byte> whole(fixed_startup_bytes + private_bytes);
    std::byte* to = std::ranges::copy(key_of(from), whole.data()).out;
    *to++ = static_cast<std::byte>(bit(message.markers, markers_bit) | bit(message.crc, crc_bit) |
                                   bit(message.rejected, rejected_bit) | bit(message.enhanced, enhanced_bit));
    *to++ = std::byte{message.revision};
    to = xdr::store(to, static_cast<std::uint16_t>(private_bytes));
    if (message.enhanced) {
        to =
            xdr::store(to, static_cast<std::uint16_t>(bit(message.peer_to_peer, first_flag) |
                                                      bit(message.ready_by_send, second_flag) | message.inbound_reads));
        to = xdr::store(to,
                        static_cast<std::uint16_t>(bit(message.ready_by_write, first_flag) |
                                                   bit(message.ready_by_read, second_flag) | message.outbound_reads));
    }
    std::ranges::copy(message.private_data, to);
    return whole;
}

result<std::size_t> startup_frame_needs(std::span<const std::byte> so_far, side from) {
    const std::size_t key_bytes = std::min(so_far.size(), flags_at);
    if (!std::ranges::equal(so_far.first(key_bytes), key_of(from).first(key_bytes))) { return errc::not_iwarp; }
    if (so_far.size() < fixed_startup_bytes) { return fixed_startup_bytes - so_far.size(); }

    const int revision = std::to_integer<int>(so_far[revision_at]);
    const std::size_t private_bytes = xdr::load<std::uint16_t>(&so_far[length_at]);
    if (revision < 1 || revision > 2 || private_bytes > max_private_bytes ||
        (is_enhanced(so_far) && private_bytes < depths_bytes)) {
        return errc::handshake_failed;
    }
    return fixed_startup_bytes + private_bytes - so_far.size();
}

startup_frame parse_startup_frame(std::span<const std::byte> whole) {
    const auto flags = std::to_integer<unsigned>(whole[flags_at]);
    startup_frame message{.markers = (flags & markers_bit) != 0,
                          .crc = (flags & crc_bit) != 0,
                          .rejected = (flags & rejected_bit) != 0,
                          .revision = std::to_integer<std::uint8_t>(whole[revision_at]),
                          .enhanced = is_enhanced(whole)};
    auto rest = whole.subspan(fixed_startup_bytes);
    if (message.enhanced) {
        const auto inbound = xdr::load<std::uint16_t>(rest.data());
        const auto outbound = xdr::load<std::uint16_t>(rest.data() + sizeof inbound);
        message.inbound_reads = inbound & depth_mask;
        message.outbound_reads = outbound & depth_mask;
        message.peer_to_peer = (inbound & first_flag) != 0;
        message.ready_by_send = message.peer_to_peer && (inbound & second_flag) != 0;
        message.ready_by_write = message.peer_to_peer && (outbound & first_flag) != 0;
        message.ready_by_read = message.peer_to_peer && (outbound & second_flag) != 0;
        rest = rest.subspan(depths_bytes);
    }
    message.private_data.assign(rest.begin(), rest.end());
    return message;
}

startup_frame parse_revision(std::span<const std::byte> start) noexcept {
    return {.revision = std::clamp<std::uint8_t>(std::to_integer<std::uint8_t>(start[revision_at]), 1, 2),
            .enhanced = is_enhanced(start)};
}

startup_frame make_request(bool crc) {
    // Intel's cards insist on peer-to-peer mode, and Linux's server on a depth above 0.
    return {.crc = crc,
            .enhanced = true,
            .peer_to_peer = true,
            .ready_by_write = true,
            .ready_by_read = true,
            .inbound_reads = max_read_depth,
            .outbound_reads = max_read_depth};
}

startup_frame make_reply(const startup_frame& request, bool crc) {
    startup_frame reply{.crc = crc || request.crc,
                        .rejected = request.markers,
                        .revision = request.revision,
                        .enhanced = request.enhanced,
                        .peer_to_peer = request.peer_to_peer};
    reply.inbound_reads = request.outbound_reads == depth_mask ? depth_mask : max_read_depth;
    reply.outbound_reads =
        request.inbound_reads == depth_mask ? depth_mask : std::min(request.inbound_reads, max_read_depth);
    if (request.peer_to_peer) {
        const operation ready = first_ready(request).value_or(operation::write);
        reply.ready_by_write = ready == operation::write;
        reply.ready_by_read = ready == operation::read_request;
        reply.ready_by_send = ready == operation::send;
    }
    return reply;
}

negotiated agree(const startup_frame& request, const startup_frame& reply, side role) noexcept {
    const startup_frame& theirs = role == side::initiator ? reply : request;
    negotiated agreed{.role = role, .crc = request.crc || reply.crc, .ready = first_ready(reply)};
    // Revision 1 names no depth, and every peer that can be read from takes one Read.
    agreed.read_depth = theirs.enhanced ? std::min(theirs.inbound_reads, max_read_depth) : 1;

    if (role == side::initiator) {
        if (reply.outbound_reads != depth_mask && reply.outbound_reads > max_read_depth) {
            agreed.objection = fault::read_depth_too_small;
        } else if (reply.peer_to_peer && !reply.ready_by_write && !reply.ready_by_read) {
            agreed.objection = fault::no_common_ready;
        }
    }
    return agreed;
}

}  // namespace rpcrdma::detail::iwarp
