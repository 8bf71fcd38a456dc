#include "kernel_handles.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>

#include <cstring>
#include <fstream>
#include <sstream>

namespace nfsd {
namespace {

static_assert(offsetof(kernel_handle, bytes) == sizeof(file_handle) && kernel_handle::max_bytes == MAX_HANDLE_SZ);

/// The root of every Btrfs subvolume. A handle names its subvolume, so it cannot lead to another.
constexpr std::uint64_t subvolume_root = 256;

bool is_root_of_file_system(int directory) {
    struct statx seen{};
    if (::statx(directory, "", AT_EMPTY_PATH, STATX_MNT_ID, &seen) != 0 || (seen.stx_mask & STATX_MNT_ID) == 0 ||
        (seen.stx_attributes & STATX_ATTR_MOUNT_ROOT) == 0) {
        return false;
    }
    // A bind mount has a root too. The fourth field says where that lies in its file system; see proc(5).
    std::ifstream mounts{"/proc/thread-self/mountinfo"};
    for (std::string line; std::getline(mounts, line);) {
        std::uint64_t mount = 0;
        std::string field;
        std::istringstream{line} >> mount >> field >> field >> field;
        if (mount == seen.stx_mnt_id) { return field == "/"; }
    }
    return false;
}

descriptor open_by(int root, kernel_handle handle) noexcept {
    return descriptor{::open_by_handle_at(root, reinterpret_cast<file_handle*>(&handle), O_PATH | O_CLOEXEC)};
}

}  // namespace

std::optional<kernel_handle> kernel_handle::of(int held, int flags) {
    kernel_handle made;
    int mount = 0;
    if (::name_to_handle_at(held, "", reinterpret_cast<file_handle*>(&made), &mount, AT_EMPTY_PATH | flags) == 0) {
        return made;
    }
    require_or_errno(errno != ENOMEM);
    return std::nullopt;
}

std::optional<handle_opener> handle_opener::make(int root, const file_id& root_id, const file_system& system) {
    static constexpr auto known = std::to_array<layout>({{EXT4_SUPER_MAGIC, 8, 0, 4, 4},
                                                         {F2FS_SUPER_MAGIC, 8, 0, 4, 4},
                                                         {XFS_SUPER_MAGIC, 8, 0, 4, 4},
                                                         {XFS_SUPER_MAGIC, 12, 0, 8, 8},
                                                         {BTRFS_SUPER_MAGIC, 20, 0, 8, 16},
                                                         {TMPFS_MAGIC, 12, 4, 8, 0}});
    const auto own = kernel_handle::of(root);
    if (!own || !open_by(root, *own)) { return std::nullopt; }
    for (const layout& fields : known) {
        if (fields.magic != system.magic || fields.handle_bytes != own->size) { continue; }
        handle_opener made{root, *own, fields};
        if (made.work_out(root_id).bytes != own->bytes) { continue; }
        made.is_whole_ =
            system.magic == BTRFS_SUPER_MAGIC ? root_id.inode == subvolume_root : is_root_of_file_system(root);
        return made;
    }
    return std::nullopt;
}

/// A CRC is linear, so this inverts a matrix of bits, by Gauss-Jordan elimination.
handle_opener::handle_opener(int root, const kernel_handle& pattern, const layout& fields)
    : root_{root}, pattern_{pattern}, fields_{fields} {
    std::array<std::uint32_t, 32> effects{};
    for (std::size_t bit = 0; bit < effects.size(); ++bit) {
        flips_[bit] = 1U << bit;
        effects[bit] = with(0, flips_[bit]).digest() ^ with(0, 0).digest();
    }
    for (std::size_t bit = 0; bit < effects.size(); ++bit) {
        std::size_t pivot = bit;
        while ((effects.at(pivot) >> bit & 1U) == 0) { ++pivot; }
        std::swap(effects[bit], effects[pivot]);
        std::swap(flips_[bit], flips_[pivot]);
        for (std::size_t other = 0; other < effects.size(); ++other) {
            if (other == bit || (effects[other] >> bit & 1U) == 0) { continue; }
            effects[other] ^= effects[bit];
            flips_[other] ^= flips_[bit];
        }
    }
}

descriptor handle_opener::open(const file_id& file) const {
    descriptor held = open_by(root_, work_out(file));
    if (!held) { throw failure{status_of(errno) == status::jukebox ? status::jukebox : status::stale}; }
    return held;
}

kernel_handle handle_opener::with(std::uint64_t inode, std::uint32_t generation) const noexcept {
    kernel_handle made = pattern_;
    if (const auto narrow = static_cast<std::uint32_t>(inode); fields_.inode_bytes == sizeof narrow) {
        std::memcpy(&made.bytes[fields_.inode_at], &narrow, sizeof narrow);
    } else {
        std::memcpy(&made.bytes[fields_.inode_at], &inode, sizeof inode);
    }
    std::memcpy(&made.bytes[fields_.generation_at], &generation, sizeof generation);
    return made;
}

kernel_handle handle_opener::work_out(const file_id& file) const noexcept {
    const std::uint32_t wrong_bits = with(file.inode, 0).digest() ^ file.generation;
    std::uint32_t generation = 0;
    for (std::size_t bit = 0; bit < flips_.size(); ++bit) {
        if ((wrong_bits >> bit & 1U) != 0) { generation ^= flips_[bit]; }
    }
    return with(file.inode, generation);
}

}  // namespace nfsd
