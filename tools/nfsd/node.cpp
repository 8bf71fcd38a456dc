#include "node.hpp"

#include <rpcrdma/xdr/wire.hpp>

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>

namespace nfsd {
namespace {

constexpr std::uint32_t permission_bits = 07777;
constexpr std::uint64_t block_bytes = 512;

/// Held alone while a file has a mode that no client may see or change; see node::open().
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

/// The file system's own handle changes when an inode number is used again. Where it has none, the time of birth does.
std::uint32_t generation_of(int held, const struct statx& seen) noexcept {
    alignas(file_handle) std::array<std::byte, sizeof(file_handle) + MAX_HANDLE_SZ> room{};
    auto* own = reinterpret_cast<file_handle*>(room.data());
    own->handle_bytes = MAX_HANDLE_SZ;
    if (int mount = 0; ::name_to_handle_at(held, "", own, &mount, AT_EMPTY_PATH) == 0) {
        return digest(std::span{room}.subspan(sizeof(file_handle), own->handle_bytes));
    }
    if ((seen.stx_mask & STATX_BTIME) == 0) { return 0; }
    const std::byte* end = rpcrdma::xdr::store(rpcrdma::xdr::store(room.data(), std::int64_t{seen.stx_btime.tv_sec}),
                                               seen.stx_btime.tv_nsec);
    return digest({room.data(), end});
}

}  // namespace

descriptor::~descriptor() {
    const int before = errno;
    if (number_ >= 0) { ::close(number_); }
    errno = before;
}

node::node(descriptor held) : held_{std::move(held)} {
    const struct statx seen = read_status();
    id_ = {seen.stx_ino, generation_of(get(), seen)};
    device_ = makedev(seen.stx_dev_major, seen.stx_dev_minor);
    take(seen);
}

void node::refresh() { take(read_status()); }

void node::lend_to(const owner& borrower) noexcept {
    borrower_ = borrower;
    attributes_.uid = borrower.uid;
    attributes_.gid = borrower.gid;
}

descriptor node::open(int flags) const {
    const std::string path = proc_path();
    flags |= O_CLOEXEC | O_NONBLOCK;  // Nor does it wait for someone's lease.
    descriptor opened{::open(path.c_str(), flags)};
    if (opened) { return opened; }
    require(errno == EACCES && is(nfs3::file_type::regular), status_of(errno));

    // A program may write to a file that it has created read-only, as git does, so an owner gets past the mode
    // (RFC 1813, section 4.4). A server that is not root can do that only by changing the mode for a moment.
    const std::lock_guard lock{mode_mutex};
    struct stat now{};
    checked(::fstat(get(), &now));
    require(::chmod(path.c_str(), now.st_mode | S_IRUSR | S_IWUSR) == 0, status::acces);
    opened = descriptor{::open(path.c_str(), flags)};
    const status outcome = opened ? status::ok : status_of(errno);
    checked(::chmod(path.c_str(), now.st_mode));
    require(outcome == status::ok, outcome);
    return opened;
}

void node::set_mode(std::uint32_t mode) const {
    // A lent file is really the server's, whose rights its borrower must not hand out.
    const std::uint32_t allowed =
        is_lent() && !is(nfs3::file_type::directory) ? permission_bits & ~(S_ISUID | S_ISGID) : permission_bits;
    const std::shared_lock lock{mode_mutex};
    checked(::chmod(proc_path().c_str(), mode & allowed));
}

struct statx node::read_status() const {
    struct statx seen{};
    const std::shared_lock lock{mode_mutex};
    checked(::statx(get(), "", AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &seen));
    return seen;
}

void node::take(const struct statx& seen) noexcept {
    const owner shown = borrower_.value_or(owner{seen.stx_uid, seen.stx_gid});
    attributes_ = {.type = type_of(seen.stx_mode),
                   .mode = seen.stx_mode & permission_bits,
                   .links = seen.stx_nlink,
                   .uid = shown.uid,
                   .gid = shown.gid,
                   .size = seen.stx_size,
                   .used = seen.stx_blocks * block_bytes,
                   .device = {seen.stx_rdev_major, seen.stx_rdev_minor},
                   .file_id = seen.stx_ino,
                   .accessed = time_of(seen.stx_atime),
                   .modified = time_of(seen.stx_mtime),
                   .changed = time_of(seen.stx_ctime)};
}

}  // namespace nfsd
