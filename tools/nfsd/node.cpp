#include "node.hpp"

#include "kernel_handles.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

namespace nfsd {
namespace {

constexpr std::uint32_t permission_bits = 07777;
constexpr std::uint64_t block_bytes = 512;

/// Held alone while a file has a mode that no client may see or change; see node::despite_mode().
std::shared_mutex mode_mutex;

nfs3::file_type type_of(unsigned mode) noexcept {
    using enum nfs3::file_type;
    switch (mode & S_IFMT) {
    case S_IFDIR: return directory;
    case S_IFBLK: return block;
    case S_IFCHR: return character;
    case S_IFLNK: return symlink;
    case S_IFSOCK: return socket;
    case S_IFIFO: return fifo;
    default: return regular;
    }
}

nfs3::timestamp time_of(const statx_timestamp& time) noexcept {
    return {static_cast<std::uint32_t>(time.tv_sec), time.tv_nsec};
}

std::uint32_t digest_of_birth(const struct statx& seen) noexcept {
    using rpcrdma::xdr::store;
    if ((seen.stx_mask & STATX_BTIME) == 0) { return 0; }
    std::array<std::byte, sizeof seen.stx_btime.tv_sec + sizeof seen.stx_btime.tv_nsec> bytes{};
    store(store(bytes.data(), std::int64_t{seen.stx_btime.tv_sec}), seen.stx_btime.tv_nsec);
    return digest(bytes);
}

/// Copying up changes the time of birth. Since Linux 6.6 overlayfs tells a file's origin instead, in a handle that only
/// identifies. Without that a directory has no generation, since any change below it copies it up unseen.
std::uint32_t generation_on_overlay(int held, const struct statx& seen) {
    constexpr int only_to_identify = 0x200;  // AT_HANDLE_FID
    constexpr int overlay_handle = 0xf8;     // OVL_FILEID_V1
    const auto origin = kernel_handle::of(held, only_to_identify);
    if (origin && origin->type == overlay_handle) { return origin->digest(); }
    return S_ISDIR(seen.stx_mode) ? 0 : digest_of_birth(seen);
}

struct generations {
    std::uint32_t present;
    std::uint32_t of_release_1;
};

/// The file system's own handle changes when an inode number is used again. Where it has none, the time of birth does.
generations generations_of(int held, const struct statx& seen) {
    if (const auto own = kernel_handle::of(held)) {
        const std::uint32_t generation = own->digest();
        return {generation, generation};
    }
    struct statfs system{};
    checked(::fstatfs(held, &system));
    const std::uint32_t birth = digest_of_birth(seen);
    return {system.f_type == OVERLAYFS_SUPER_MAGIC ? generation_on_overlay(held, seen) : birth, birth};
}

}  // namespace

std::uint64_t stand_in_inode(std::uint64_t parent, std::string_view name) noexcept {
    return std::uint64_t{1} << 63U | parent << 32U | digest(std::as_bytes(std::span{name}));
}

node::node(descriptor held, waiting waits) : held_{std::move(held)} {
    const struct statx seen = read_status(waits);
    const generations found = generations_of(get(), seen);
    id_ = {seen.stx_ino, found.present};
    former_generation_ = found.of_release_1;
    device_ = makedev(seen.stx_dev_major, seen.stx_dev_minor);
    attributes_.file_id = seen.stx_ino;
    take(seen);
}

node node::stand_in(const node& directory, const char* name) {
    // These flags keep a mount whose server is down from holding us up.
    struct statx seen{};
    const bool is_file = ::statx(directory.get(), name, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
                                 STATX_TYPE, &seen) == 0 &&
                         !S_ISDIR(seen.stx_mode);
    node made;
    made.id_ = {stand_in_inode(directory.id().inode, name), 0};
    made.attributes_ = {.type = is_file ? nfs3::file_type::regular : nfs3::file_type::directory,
                        .mode = is_file ? 0444U : 0555U,
                        .links = is_file ? 1U : 2U,
                        .file_id = made.id_.inode};
    return made;
}

file_id node::present_id() const {
    const struct statx seen = read_status(waiting::allowed);
    return {seen.stx_ino, generations_of(get(), seen).present};
}

void node::refresh(waiting waits) {
    if (!is_stand_in()) { take(read_status(waits)); }
}

void node::show_owner(const owner& apparent) noexcept {
    apparent_owner_ = apparent;
    attributes_.uid = apparent.uid;
    attributes_.gid = apparent.gid;
}

/// A program may write to a file that it has created read-only, as git does, so an owner gets past the mode (RFC 1813,
/// section 4.4).
descriptor node::open(int flags) const {
    // O_NONBLOCK keeps it from waiting for someone's lease.
    const auto open_again = [&] { return ::open(path().c_str(), flags | O_CLOEXEC | O_NONBLOCK); };
    return descriptor{checked(is(nfs3::file_type::regular) ? despite_mode(open_again) : open_again())};
}

void node::set_mode(std::uint32_t mode) const {
    // The file is really the server's, whose rights its apparent owner must not hand out.
    const bool may_set_id = !has_apparent_owner() || is(nfs3::file_type::directory);
    const std::uint32_t allowed = may_set_id ? permission_bits : permission_bits & ~(S_ISUID | S_ISGID);
    const auto lock = lock_for_mode_change();
    checked(::chmod(path().c_str(), mode & allowed));
}

std::shared_lock<std::shared_mutex> node::lock_for_mode_change() { return std::shared_lock{mode_mutex}; }

int node::despite_mode(const std::function<int()>& call) const {
    int returned = call();
    if (returned >= 0 || errno != EACCES) { return returned; }

    const std::lock_guard lock{mode_mutex};
    struct stat now{};
    checked(::fstat(get(), &now));
    require(::chmod(path().c_str(), now.st_mode | S_IRUSR | S_IWUSR) == 0, status::acces);
    returned = call();
    const int error = errno;
    ::chmod(path().c_str(), now.st_mode);
    errno = error;
    return returned;
}

struct statx node::read_status(waiting waits) const {
    struct statx seen{};
    std::shared_lock lock{mode_mutex, std::try_to_lock};
    if (!lock) {
        require_leave_to_wait(waits);
        lock.lock();
    }
    checked(::statx(get(), "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &seen));
    return seen;
}

void node::take(const struct statx& seen) noexcept {
    const owner shown = apparent_owner_.value_or(owner{seen.stx_uid, seen.stx_gid});
    attributes_ = {.type = type_of(seen.stx_mode),
                   .mode = seen.stx_mode & permission_bits,
                   .links = seen.stx_nlink,
                   .uid = shown.uid,
                   .gid = shown.gid,
                   .size = seen.stx_size,
                   .used = seen.stx_blocks * block_bytes,
                   .device = {seen.stx_rdev_major, seen.stx_rdev_minor},
                   .file_id = attributes_.file_id,
                   .accessed = time_of(seen.stx_atime),
                   .modified = time_of(seen.stx_mtime),
                   .changed = time_of(seen.stx_ctime)};
    is_append_only_ = (seen.stx_attributes & STATX_ATTR_APPEND) != 0;
    is_immutable_ = (seen.stx_attributes & STATX_ATTR_IMMUTABLE) != 0;
}

}  // namespace nfsd
