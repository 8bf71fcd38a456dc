#include "rpcrdma/src/private_data.hpp"

#include <algorithm>
#include <cassert>

namespace rpcrdma::detail {
namespace {

/// The format identifier and the version.
constexpr std::array prefix{std::byte{0xf6}, std::byte{0xab}, std::byte{0x0e}, std::byte{0x18}, std::byte{1}};
constexpr std::size_t flags_at = 5;
constexpr std::size_t send_size_at = 6;
constexpr std::size_t receive_size_at = 7;
constexpr std::byte remote_invalidation_flag{0x01};
constexpr std::uint32_t size_unit_bytes = 1024;

std::byte encode_size(std::uint32_t size) noexcept {
    assert(size >= size_unit_bytes && size <= 256 * size_unit_bytes);
    return static_cast<std::byte>(size / size_unit_bytes - 1);
}

std::uint32_t decode_size(std::byte code) noexcept {
    return (std::to_integer<std::uint32_t>(code) + 1) * size_unit_bytes;
}

std::uint32_t lower_size(std::uint32_t ours, std::uint32_t theirs) noexcept {
    return std::min(ours - ours % size_unit_bytes, theirs);
}

}  // namespace

std::array<std::byte, 8> encode_private_data(const private_data& ours) noexcept {
    std::array<std::byte, 8> record{};
    std::ranges::copy(prefix, record.begin());
    record[flags_at] = ours.remote_invalidation ? remote_invalidation_flag : std::byte{0};
    record[send_size_at] = encode_size(ours.send_bytes);
    record[receive_size_at] = encode_size(ours.receive_bytes);
    return record;
}

private_data decode_private_data(std::span<const std::byte> received) noexcept {
    const std::span record{std::ranges::search(received, prefix).begin(), received.end()};
    if (record.size() <= receive_size_at) { return {}; }
    return {.send_bytes = decode_size(record[send_size_at]),
            .receive_bytes = decode_size(record[receive_size_at]),
            .remote_invalidation = (record[flags_at] & remote_invalidation_flag) != std::byte{0}};
}

agreement negotiate(const private_data& ours, const private_data& theirs) noexcept {
    return {.send_threshold = lower_size(ours.send_bytes, theirs.receive_bytes),
            .receive_threshold = lower_size(ours.receive_bytes, theirs.send_bytes),
            .remote_invalidation = ours.remote_invalidation && theirs.remote_invalidation};
}

}  // namespace rpcrdma::detail
