#pragma once

#include "lru_map.hpp"

#include <boost/container/small_vector.hpp>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace nfsd {

/// The names under which each inode was last seen. These are only hints, which the tree checks. When it is full, the
/// inodes that were not used for longest go, and a Bloom filter keeps their numbers. Safe to use from any thread.
class inode_index {
public:
    /// A name in a directory.
    struct link {
        std::uint64_t parent = 0;
        std::string name;

        bool operator==(const link&) const = default;
    };
    using links = boost::container::small_vector<link, 1>;
    /// When something was seen, in renames. Take it before the system call that looks.
    enum class moment : std::uint64_t {};

    inode_index(std::uint64_t root, std::size_t max_links) noexcept : root_{root}, max_links_{max_links} {}

    /// From the root, which is ".", by the latest name. Empty if some part of it is not known.
    [[nodiscard]] std::string path_of(std::uint64_t inode);
    [[nodiscard]] std::string path_of(const link& name);
    /// The latest first.
    [[nodiscard]] links links_of(std::uint64_t inode);

    [[nodiscard]] moment now() const noexcept { return moment{renames_.load()}; }
    /// `is_only` says that the inode has no other name. If a rename has been noted since `seen`, that may be the newer
    /// fact, so this name goes behind the others.
    void remember(std::uint64_t inode, const link& name, bool is_only, moment seen);
    /// The same for a rename, which outdates whatever was seen before it.
    void remember_rename(std::uint64_t inode, const link& name, bool is_only, moment seen);
    /// For a scan, which pushes no other file out.
    void remember_if_room(std::uint64_t inode, const link& name);
    void forget(std::uint64_t inode, const link& name) noexcept;
    void forget_if_nameless(std::uint64_t inode) noexcept;

    /// A scan is about to tell every name again.
    void start_scan() noexcept;
    /// Whether the inode has been in the tree at some time since the last scan began.
    [[nodiscard]] bool was_seen_since_scan(std::uint64_t inode) noexcept;
    /// Whether, since then, a name of the inode or of a directory above it may have been dropped for lack of room.
    [[nodiscard]] bool may_have_dropped(std::uint64_t inode) noexcept;
    [[nodiscard]] bool has_dropped_any() noexcept;

private:
    struct entry {
        links names;
        std::uint32_t scan = 0;
    };

    [[nodiscard]] std::string path_below(const link& last);
    void add(std::uint64_t inode, const link& name, bool is_only, moment seen);
    void add_to(entry& known, std::uint64_t inode, const link& name, bool is_latest);
    void note_dropped(std::uint64_t inode);
    [[nodiscard]] bool is_noted_as_dropped(std::uint64_t inode) const noexcept;

    std::uint64_t root_;
    std::size_t max_links_;
    std::atomic<std::uint64_t> renames_ = 0;
    std::mutex mutex_;
    lru_map<std::uint64_t, entry> entries_;
    /// Names beyond each inode's first.
    std::size_t further_links_ = 0;
    std::uint32_t scan_ = 0;
    /// Empty until something is dropped.
    std::vector<bool> dropped_;
};

}  // namespace nfsd
