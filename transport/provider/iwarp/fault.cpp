#include "transport/provider/iwarp/fault.hpp"

#include <string>
#include <string_view>

namespace rpcrdma::detail::iwarp {
namespace {

constexpr std::string_view describe(fault cause) noexcept {
    using enum fault;
    switch (cause) {
    case none: return "no fault";
    case bad_read_stag: return "the peer read with an STag that is not valid, perhaps for a call that had timed out";
    case read_out_of_bounds: return "the peer read outside the memory of its STag";
    case wrong_access: return "the peer used an STag in the direction that it does not allow";
    case read_offset_wraps:
    case offset_wraps: return "the peer named a range that wraps around";
    case cannot_invalidate:
        return "the peer invalidated an STag that is not valid, perhaps for a call that had timed out";
    case bad_rdmap_version: return "the peer does not speak RDMAP version 1";
    case bad_opcode: return "the peer sent an RDMAP operation that is unknown or out of place";
    case too_many_reads: return "the peer had more Reads outstanding than was agreed";
    case malformed: return "the peer sent a frame of the wrong length";
    case bad_stag: return "the peer wrote with an STag that is not valid, perhaps for a call that had timed out";
    case out_of_bounds: return "the peer wrote outside the memory of its STag";
    case bad_tagged_version:
    case bad_untagged_version: return "the peer does not speak DDP version 1";
    case bad_queue: return "the peer sent a message to the wrong DDP queue";
    case no_receive: return "the peer sent a message for which no Receive was posted";
    case bad_sequence: return "the peer sent a message out of sequence";
    case bad_message_offset: return "the peer sent the parts of a message out of order";
    case message_too_long: return "the peer sent a message above the inline threshold";
    case bad_crc: return "a frame's CRC is wrong; something between the hosts changes data";
    case revoked_in_use: return "memory was taken back while the peer was reading or writing it";
    case read_depth_too_small: return "the peer wants more Reads outstanding than we offered";
    case no_common_ready: return "the peer takes no ready-to-receive message that we can send";
    case terminated_by_peer: return "the peer ended the connection with a Terminate message; its log may say why";
    case ended_mid_frame: return "the peer closed the connection in the middle of a frame";
    }
    return "unknown iWARP fault";
}

class category final : public std::error_category {
public:
    [[nodiscard]] const char* name() const noexcept override { return "rpcrdma.iwarp"; }
    [[nodiscard]] std::string message(int code) const override {
        return std::string{describe(static_cast<fault>(code))};
    }
};

}  // namespace

std::error_code make_error_code(fault cause) noexcept {
    static const category instance;
    return {static_cast<int>(cause), instance};
}

}  // namespace rpcrdma::detail::iwarp
