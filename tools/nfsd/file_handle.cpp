#include "file_handle.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <boost/crc.hpp>

namespace nfsd {
namespace {

using rpcrdma::xdr::load;
using rpcrdma::xdr::store;

constexpr std::uint32_t format_version = 1;
constexpr std::size_t tag_at = 4;
constexpr std::size_t inode_at = 8;
constexpr std::size_t generation_at = 16;
constexpr std::size_t digest_at = 20;
constexpr std::size_t handle_bytes = 24;

}  // namespace

std::uint32_t digest(std::span<const std::byte> bytes) noexcept {
    boost::crc_32_type crc;
    crc.process_bytes(bytes.data(), bytes.size());
    return crc.checksum();
}

std::uint32_t export_tag(const file_id& root) noexcept {
    std::array<std::byte, sizeof root.inode + sizeof root.generation> bytes{};
    store(store(bytes.data(), root.inode), root.generation);
    return digest(bytes);
}

nfs3::handle encode_handle(std::uint32_t tag, const file_id& file) {
    nfs3::handle made(handle_bytes);
    store(store(store(store(made.data(), format_version), tag), file.inode), file.generation);
    store(&made[digest_at], digest(std::span{made}.first(digest_at)));
    return made;
}

file_id decode_handle(std::uint32_t tag, std::span<const std::byte> handle, std::optional<std::uint32_t> former_tag) {
    require(handle.size() == handle_bytes && load<std::uint32_t>(handle.data()) == format_version &&
                load<std::uint32_t>(&handle[digest_at]) == digest(handle.first(digest_at)),
            status::badhandle);
    const auto named = load<std::uint32_t>(&handle[tag_at]);
    require(named == tag || named == former_tag, status::stale);
    return {load<std::uint64_t>(&handle[inode_at]), load<std::uint32_t>(&handle[generation_at])};
}

}  // namespace nfsd
