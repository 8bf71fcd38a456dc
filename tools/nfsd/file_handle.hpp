#pragma once
/// Clients keep handles for as long as they are mounted, so every later server must read these. Version 1, big-endian:
///
///     version (4) | export (4) | inode number (8) | generation (4) | CRC-32 of all before (4)

#include "failure.hpp"

#include <compare>
#include <optional>
#include <span>

namespace nfsd {

/// What tells a file from every other that its file system has had.
struct file_id {
    std::uint64_t inode = 0;
    std::uint32_t generation = 0;

    auto operator<=>(const file_id&) const = default;
    friend std::size_t hash_value(const file_id& file) noexcept { return file.inode; }
};

/// The CRC-32 of zlib. It is part of the format wherever a generation or an export's tag is made with it.
std::uint32_t digest(std::span<const std::byte> bytes) noexcept;
std::uint32_t export_tag(const file_id& root) noexcept;

nfs3::handle encode_handle(std::uint32_t tag, const file_id& file);
/// Fails with BADHANDLE for what no server made, and with STALE for a handle of another export. An export on
/// overlayfs also answers to the tag that release 1 gave it.
file_id decode_handle(std::uint32_t tag, std::span<const std::byte> handle,
                      std::optional<std::uint32_t> former_tag = {});

}  // namespace nfsd
