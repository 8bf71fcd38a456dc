#pragma once

#include <cstdint>

namespace nfsd {

/// What the server must know of the file system that it exports.
struct file_system {
    /// `root` is a directory that is open for reading.
    explicit file_system(int root) noexcept;

    /// As statfs() gives it.
    std::uint32_t magic = 0;
    /// It has no disk to wait for, or to fail.
    bool is_in_memory = false;
    /// RWF_NOWAIT works on it, or is not needed. It keeps in memory the attributes of a file that is held, and moves
    /// the ctime whenever they or an ACL change.
    bool answers_from_memory = false;
    /// Every change goes through this kernel, so inotify reports it.
    bool is_local = false;
    /// A position in a directory still means the same entry after others are removed.
    bool keeps_positions = false;
    /// A change may copy a file up, and so make it another.
    bool is_overlay = false;
    std::uint64_t max_file_bytes = 0;
};

}  // namespace nfsd
