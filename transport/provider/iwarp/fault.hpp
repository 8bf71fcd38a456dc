#pragma once

#include <cstdint>
#include <system_error>

namespace rpcrdma::detail::iwarp {

/// Why a stream ended. Except in the last two, the value is the layer, type and code of the Terminate that reports it
/// (RFC 5040, section 4.8; RFC 5041, section 7.2; RFC 5044, section 8; RFC 6581, section 8).
enum class fault : std::uint16_t {
    none = 0,

    bad_read_stag = 0x0100,
    read_out_of_bounds = 0x0101,
    wrong_access = 0x0102,
    read_offset_wraps = 0x0104,
    cannot_invalidate = 0x0109,
    bad_rdmap_version = 0x0205,
    bad_opcode = 0x0206,
    too_many_reads = 0x0207,
    malformed = 0x02ff,

    bad_stag = 0x1100,
    out_of_bounds = 0x1101,
    offset_wraps = 0x1103,
    bad_tagged_version = 0x1104,
    bad_queue = 0x1201,
    no_receive = 0x1202,
    bad_sequence = 0x1203,
    bad_message_offset = 0x1204,
    message_too_long = 0x1205,
    bad_untagged_version = 0x1206,

    bad_crc = 0x2002,
    revoked_in_use = 0x2005,
    read_depth_too_small = 0x2006,
    no_common_ready = 0x2007,

    terminated_by_peer = 0xf000,
    ended_mid_frame = 0xf001,
};

std::error_code make_error_code(fault cause) noexcept;

}  // namespace rpcrdma::detail::iwarp

template <>
struct std::is_error_code_enum<rpcrdma::detail::iwarp::fault> : std::true_type {};
