#pragma once

#include "descriptor.hpp"
#include "file_handle.hpp"

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <shared_mutex>
#include <string_view>

namespace nfsd {

struct owner {
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;

    bool operator==(const owner&) const = default;
};

/// The inode number of the stand-in for that name. It has the highest bit, which those of disks lack.
std::uint64_t stand_in_inode(std::uint64_t parent, std::string_view name) noexcept;
inline bool may_be_stand_in(const file_id& file) noexcept { return file.inode >> 63U != 0; }

/// A file of any type, held by an O_PATH descriptor: whatever is renamed meanwhile, this is the file acted on.
class node {
public:
    explicit node(descriptor held, waiting waits = waiting::allowed);
    /// What clients see in place of a mount point or a subvolume: an empty directory or file, which nobody can change.
    /// It holds no descriptor, so no system call can reach what is mounted there.
    static node stand_in(const node& directory, const char* name);

    [[nodiscard]] bool is_stand_in() const noexcept { return !held_; }
    [[nodiscard]] int get() const noexcept { return held_.get(); }
    [[nodiscard]] proc_path path() const noexcept { return proc_path{get()}; }
    [[nodiscard]] dev_t device() const noexcept { return device_; }

    [[nodiscard]] const file_id& id() const noexcept { return id_; }
    /// What release 1 took for its id. That differs only on overlayfs.
    [[nodiscard]] file_id former_id() const noexcept { return {id_.inode, former_generation_}; }
    /// What a node that was made now would have, which differs if overlayfs has copied the file up and lost its origin.
    [[nodiscard]] file_id present_id() const;
    /// A client takes a handle whose file id changes for a stale one.
    void show_inode(std::uint64_t inode) noexcept { attributes_.file_id = inode; }

    /// As of the last refresh(). The file system's number is left for the export to fill in.
    [[nodiscard]] const nfs3::attributes& attributes() const noexcept { return attributes_; }
    [[nodiscard]] bool is(nfs3::file_type type) const noexcept { return attributes_.type == type; }
    [[nodiscard]] bool is_append_only() const noexcept { return is_append_only_; }
    [[nodiscard]] bool is_immutable() const noexcept { return is_immutable_; }
    void refresh(waiting waits = waiting::allowed);

    /// From now on it shows as theirs; see apparent_owners.hpp.
    void show_owner(const owner& apparent) noexcept;
    [[nodiscard]] bool has_apparent_owner() const noexcept { return apparent_owner_.has_value(); }

    /// Opens a regular file or a directory with the server's own rights.
    [[nodiscard]] descriptor open(int flags) const;
    /// Not for a symbolic link.
    void set_mode(std::uint32_t mode) const;
    /// Keeps despite_mode() from putting an old mode back over a change that is made meanwhile.
    [[nodiscard]] static std::shared_lock<std::shared_mutex> lock_for_mode_change();
    /// Makes a system call that returns -1 on failure. If the mode forbids it and the server's user owns the file, it
    /// is made again under a wider mode, which no client sees.
    int despite_mode(const std::function<int()>& call) const;

private:
    node() = default;
    [[nodiscard]] struct statx read_status(waiting waits) const;
    void take(const struct statx& seen) noexcept;

    descriptor held_;
    file_id id_;
    std::uint32_t former_generation_ = 0;
    dev_t device_ = 0;
    nfs3::attributes attributes_;
    bool is_append_only_ = false;
    bool is_immutable_ = false;
    std::optional<owner> apparent_owner_;
};

}  // namespace nfsd
