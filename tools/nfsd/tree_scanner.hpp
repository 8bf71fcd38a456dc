#pragma once

#include "directory_watch.hpp"
#include "file_system.hpp"
#include "inode_index.hpp"
#include "node.hpp"

#include <chrono>
#include <set>

namespace nfsd {

/// Teaches the index the names that the server has not seen for itself. For one thread at a time.
///
/// A scan reads every directory, and watches each before it reads it. From then on the scanner is *tracking*: after
/// catch_up() the index has every name in the tree, so a file that it cannot lead to is not there, and no further scan
/// is needed to say so. It loses track when a watch is refused or an event is lost.
class tree_scanner {
public:
    /// The arguments must outlive it.
    tree_scanner(const node& root, const file_system& system, inode_index& index) noexcept
        : root_{root}, system_{system}, index_{index} {}

    /// The inode `wanted` gets into the index, however full that is.
    void scan(std::uint64_t wanted);
    /// Takes in what has changed, if it is tracking.
    void catch_up();
    /// Whether there is something new for catch_up().
    [[nodiscard]] bool is_behind() const noexcept { return watch_ && watch_->has_events(); }
    /// Whether a scan might find an inode that the index, caught up, cannot lead to.
    [[nodiscard]] bool is_worth_scanning_for(std::uint64_t inode) const noexcept;
    /// Whether the last scan saw an inode that the index cannot lead to, and no event could have said where it went.
    [[nodiscard]] bool has_missed_a_move(std::uint64_t inode) const noexcept {
        return !watch_ && index_.was_seen_since_scan(inode);
    }
    /// For when a change could not be put into the index. On any thread.
    void distrust_index() noexcept { is_distrusted_ = true; }

    /// On any thread.
    [[nodiscard]] std::uint64_t scans() const noexcept { return scans_; }

private:
    using clock = std::chrono::steady_clock;
    struct frame;
    struct sighting {
        std::uint64_t inode;
        inode_index::link name;
    };

    void read_tree(descriptor top, std::uint64_t inode);
    void read_directory(std::vector<frame>& stack);
    [[nodiscard]] std::optional<frame> enter(const frame& parent, sighting listed);
    void take_in(const directory_watch::event& event);
    void read_unread();
    [[nodiscard]] bool find_changed();
    [[nodiscard]] descriptor open_directory(std::uint64_t inode);
    void lose_track() noexcept;

    const node& root_;
    const file_system& system_;
    inode_index& index_;
    std::optional<directory_watch> watch_;
    /// The directories that have been read, each with its ctime then.
    std::unordered_map<std::uint64_t, timespec> read_;
    /// Those that could not be read when it was due: under a mount, closed to us, or on the move.
    std::set<std::uint64_t> unread_;
    std::optional<std::uint64_t> wanted_;
    std::vector<sighting> way_to_wanted_;
    /// Until then a file that the last scan did not see is taken to be gone, even without tracking.
    clock::time_point trusted_until_ = clock::time_point::min();
    std::atomic<bool> is_distrusted_ = false;
    std::atomic<std::uint64_t> scans_ = 0;
};

/// Opens a path of any length from the index, as open_beneath() does.
descriptor open_path(const node& root, std::string_view path, int flags);

}  // namespace nfsd
