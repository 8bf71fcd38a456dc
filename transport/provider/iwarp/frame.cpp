#include "transport/provider/iwarp/frame.hpp"

#include <isa-l/crc.h>

namespace rpcrdma::detail::iwarp {
namespace {

template <class Integer>
Integer take(const std::byte*& from) noexcept {
    const auto value = xdr::load<Integer>(from);
    from += sizeof value;
    return value;
}

}  // namespace

fault parse_header(const std::byte* from, frame_header& header) noexcept {
    const std::uint32_t framed_bytes = length_bytes + take<std::uint16_t>(from);
    const auto control = take<std::uint16_t>(from);
    const bool tagged = (control & tagged_bit) != 0;
    header.kind = static_cast<operation>(control & operation_mask);
    header.last = (control & last_bit) != 0;

    if ((control & ddp_version_mask) != ddp_version_1) {
        return tagged ? fault::bad_tagged_version : fault::bad_untagged_version;
    }
    if ((control & rdmap_version_mask) != rdmap_version_1) { return fault::bad_rdmap_version; }
    if (header.kind > operation::terminate || tagged != is_tagged(header.kind)) { return fault::bad_opcode; }
    if (framed_bytes < header_bytes(header.kind)) { return fault::malformed; }

    header.payload_bytes = framed_bytes - header_bytes(header.kind);
    header.stag = take<std::uint32_t>(from);
    if (tagged) {
        header.offset = take<std::uint64_t>(from);
        return fault::none;
    }
    if (take<std::uint32_t>(from) != queue_of(header.kind)) { return fault::bad_queue; }
    header.sequence = take<std::uint32_t>(from);
    header.offset = take<std::uint32_t>(from);
    return fault::none;
}

std::byte* write_read_request(std::byte* to, const read_request& request) noexcept {
    to = xdr::store(xdr::store(to, request.sink_stag), request.sink_offset);
    return xdr::store(xdr::store(xdr::store(to, request.length), request.source_stag), request.source_offset);
}

read_request parse_read_request(const std::byte* from) noexcept {
    return {.sink_stag = take<std::uint32_t>(from),
            .sink_offset = take<std::uint64_t>(from),
            .length = take<std::uint32_t>(from),
            .source_stag = take<std::uint32_t>(from),
            .source_offset = take<std::uint64_t>(from)};
}

void checksum::add(std::span<const std::byte> data) noexcept {
    // ISA-L only reads, but does not say so.
    auto* first = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(data.data()));
    state_ = ::crc32_iscsi(first, static_cast<int>(data.size()), state_);
}

void checksum::write(std::byte* to) const noexcept {
    boost::endian::store_little_u32(reinterpret_cast<unsigned char*>(to), ~state_);
}

bool checksum::matches(const std::byte* sent) const noexcept {
    return boost::endian::load_little_u32(reinterpret_cast<const unsigned char*>(sent)) == ~state_;
}

}  // namespace rpcrdma::detail::iwarp
