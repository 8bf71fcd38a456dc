#include "file_system.hpp"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace nfsd {
namespace {

// These two are not in every <linux/magic.h>.
constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
constexpr std::uint32_t bcachefs_magic = 0xca451a4e;

/// No system call tells the limit, but FIEMAP refuses an offset beyond it: also on a directory, and on a read-only
/// mount. A file system without FIEMAP is taken to have no limit.
std::uint64_t find_max_file_bytes(int root) noexcept {
    std::uint64_t fits = 0;
    std::uint64_t too_far = INT64_MAX;
    while (too_far - fits > 1) {
        fiemap asked;  // Its array of no elements cannot be initialised.
        std::memset(&asked, 0, sizeof asked);
        asked.fm_start = fits + (too_far - fits) / 2;
        asked.fm_length = 1;
        if (::ioctl(root, FS_IOC_FIEMAP, &asked) != 0 && errno == EFBIG) {
            too_far = asked.fm_start;
        } else {
            fits = asked.fm_start;
        }
    }
    // Some file systems still take the limit itself as an offset. A limit is odd, or else a whole number of blocks.
    return fits % 512 == 0 ? fits : too_far;
}

}  // namespace

file_system::file_system(int root) noexcept {
    struct statfs seen{};
    if (::fstatfs(root, &seen) == 0) { magic = static_cast<std::uint32_t>(seen.f_type); }
    const auto is = [this](std::initializer_list<std::uint32_t> kinds) { return std::ranges::count(kinds, magic) > 0; };

    is_in_memory = is({TMPFS_MAGIC});
    is_overlay = is({OVERLAYFS_SUPER_MAGIC});
    answers_from_memory = is({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, TMPFS_MAGIC});
    is_local = is({EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, zfs_magic, bcachefs_magic,
                   TMPFS_MAGIC, RAMFS_MAGIC, OVERLAYFS_SUPER_MAGIC});
    // These count their entries, as tmpfs does before Linux 6.6.
    keeps_positions = !is({OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC, RAMFS_MAGIC, FUSE_SUPER_MAGIC});
    max_file_bytes = is({MSDOS_SUPER_MAGIC}) ? UINT32_MAX : find_max_file_bytes(root);
}

}  // namespace nfsd
