#include "tree_scanner.hpp"

#include "directory_reader.hpp"

#include <fcntl.h>

#include <climits>

namespace nfsd {
namespace {

using namespace std::chrono_literals;

constexpr int to_list = O_RDONLY | O_DIRECTORY;
/// Each is tried again whenever a handle is missed.
constexpr std::size_t max_unread = 256;
/// How often a scan without tracking goes back to the directories that changed behind it.
constexpr int max_rereads = 4;
/// Without tracking, stale handles cause a scan at most this often, and keep the disk busy for at most one part in so
/// many.
constexpr auto min_trust = 60s;
constexpr int trust_per_scan_time = 20;

/// A ctime of the present tick of the clock could stay the same through another change, so it is made to match none.
timespec settled(const timespec& changed) noexcept {
    timespec now{};
    ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
    const bool is_past = std::pair{changed.tv_sec, changed.tv_nsec} < std::pair{now.tv_sec, now.tv_nsec};
    return is_past ? changed : timespec{0, -1};
}

/// A shortage ends the work, which would otherwise take files for gone.
void require_no_shortage(int error_number) { require(status_of(error_number) != status::jukebox, status::jukebox); }

}  // namespace

/// A directory on the way down. Holding it open makes the walk proof against renames above it.
struct tree_scanner::frame {
    descriptor open;
    sighting self;
    std::vector<sighting> subdirectories = {};
};

void tree_scanner::scan(std::uint64_t wanted) {
    const clock::time_point start = clock::now();
    ++scans_;
    lose_track();
    trusted_until_ = clock::time_point::min();
    is_distrusted_ = false;
    index_.start_scan();
    wanted_ = wanted;
    way_to_wanted_.clear();
    try {
        if (system_.is_local) { watch_.emplace(); }
        unread_.insert(root_.id().inode);
        read_unread();
        // A file may have moved from ahead of the scan to behind it. If all is watched, the events will tell.
        if (watch_) {
            for (const auto& event : watch_->take_events()) { take_in(event); }
        }
        if (!watch_ || !watch_->misses_nothing()) {
            watch_.reset();
            for (int round = 0; round < max_rereads && find_changed(); ++round) { read_unread(); }
            lose_track();
        }
        for (const auto& [inode, name] : way_to_wanted_) {
            if (index_.may_have_dropped(inode)) { index_.remember(inode, name, false, index_.now()); }
        }
    } catch (...) {
        lose_track();
        throw;
    }
    wanted_.reset();
    const clock::time_point end = clock::now();
    trusted_until_ = end + std::max<clock::duration>(min_trust, (end - start) * trust_per_scan_time);
}

void tree_scanner::catch_up() {
    if (!watch_) { return; }
    try {
        for (const auto& event : watch_->take_events()) { take_in(event); }
        read_unread();
    } catch (...) {
        lose_track();
        distrust_index();
        throw;
    }
    if (!watch_->misses_nothing() || (unread_.size() > max_unread && !is_behind())) { lose_track(); }
}

bool tree_scanner::is_worth_scanning_for(std::uint64_t inode) const noexcept {
    if (is_distrusted_ || index_.may_have_dropped(inode)) { return true; }
    if (watch_) {
        return std::ranges::any_of(unread_, [this](auto each) { return index_.may_have_dropped(each); });
    }
    return clock::now() >= trusted_until_ || index_.was_seen_since_scan(inode);
}

/// Reads `top`, and the directories below it that have not been read.
void tree_scanner::read_tree(descriptor top, std::uint64_t inode) {
    std::vector<frame> stack;
    stack.push_back({std::move(top), {inode, {}}});
    read_directory(stack);
    while (!stack.empty()) {
        std::vector<sighting>& pending = stack.back().subdirectories;
        if (pending.empty()) {
            stack.pop_back();
            continue;
        }
        std::optional<frame> next = enter(stack.back(), std::move(pending.back()));
        pending.pop_back();
        if (next) {
            stack.push_back(std::move(*next));
            read_directory(stack);
        }
    }
}

/// Reads the one on top of the stack.
void tree_scanner::read_directory(std::vector<frame>& stack) {
    frame& top = stack.back();
    if (watch_) { watch_->add(top.open, top.self.inode); }
    struct stat seen{};
    checked(::fstat(top.open.get(), &seen));
    read_[top.self.inode] = settled(seen.st_ctim);

    for (directory_reader entries{top.open}; const dirent64* entry = entries.next();) {
        if (is_dot_name(entry->d_name)) { continue; }
        sighting listed{entry->d_ino, {top.self.inode, entry->d_name}};
        bool is_directory = entry->d_type == DT_DIR;
        // Only a local file system other than overlayfs is sure to list the numbers that stat() gives.
        if (entry->d_type == DT_UNKNOWN || (!is_directory && (system_.is_overlay || !system_.is_local))) {
            if (::fstatat(top.open.get(), entry->d_name, &seen, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0) {
                require_no_shortage(errno);
                continue;
            }
            listed.inode = seen.st_ino;
            is_directory = S_ISDIR(seen.st_mode);
        }
        if (listed.inode == wanted_) {
            way_to_wanted_.clear();
            for (const frame& above : std::span{stack}.subspan(1)) { way_to_wanted_.push_back(above.self); }
            way_to_wanted_.push_back(listed);
        }
        if (is_directory) {
            top.subdirectories.push_back(std::move(listed));
        } else {
            index_.remember_if_room(listed.inode, listed.name);
        }
    }
}

/// Remembers a subdirectory, and returns it if it has to be read.
std::optional<tree_scanner::frame> tree_scanner::enter(const frame& parent, sighting listed) {
    const inode_index::moment seen_at = index_.now();
    descriptor open = open_beneath(parent.open.get(), listed.name.name.c_str(), to_list);
    const int error = open ? 0 : errno;
    require_no_shortage(error);
    if (!open && error != EXDEV && is_dead_end(error)) { return std::nullopt; }

    struct stat seen{};
    if (open) { checked(::fstat(open.get(), &seen)); }
    const bool is_subvolume = open && seen.st_dev != root_.device();
    if (is_subvolume || error == EXDEV) {
        index_.remember(stand_in_inode(listed.name.parent, listed.name.name), listed.name, true, seen_at);
    }
    if (is_subvolume) { return std::nullopt; }

    if (open) { listed.inode = seen.st_ino; }
    index_.remember_rename(listed.inode, listed.name, true, seen_at);
    if (read_.contains(listed.inode)) { return std::nullopt; }
    if (!open) {
        unread_.insert(listed.inode);
        return std::nullopt;
    }
    return frame{std::move(open), std::move(listed)};
}

void tree_scanner::take_in(const directory_watch::event& event) {
    if (event.name.empty()) {
        read_.erase(event.directory);
        unread_.erase(event.directory);
        return;
    }
    const frame parent{open_directory(event.directory), {}};
    if (!parent.open) {
        unread_.insert(event.directory);
        return;
    }
    const inode_index::moment seen_at = index_.now();
    struct stat seen{};
    // If the name has gone again, a later event says where to.
    if (::fstatat(parent.open.get(), event.name.c_str(), &seen, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) != 0) {
        return require_no_shortage(errno);
    }
    const sighting found{seen.st_ino, {event.directory, event.name}};
    if (!S_ISDIR(seen.st_mode)) {
        index_.remember_rename(found.inode, found.name, seen.st_nlink == 1, seen_at);
    } else if (std::optional<frame> fresh = enter(parent, found)) {
        read_tree(std::move(fresh->open), fresh->self.inode);
    }
}

/// Reading one may show where another has gone, so it goes on until nothing more can be read.
void tree_scanner::read_unread() {
    for (bool has_read = true; std::exchange(has_read, false);) {
        for (const std::uint64_t inode : std::set{unread_}) {
            descriptor open = open_directory(inode);
            if (!open) { continue; }
            unread_.erase(inode);
            read_tree(std::move(open), inode);
            has_read = true;
        }
    }
}

/// Makes the directories that have changed since they were read unread again. Returns whether there were any.
bool tree_scanner::find_changed() {
    const std::size_t before = unread_.size();
    for (const auto& [inode, then] : read_) {
        const descriptor open = open_directory(inode);
        struct stat now{};
        if (!open || ::fstat(open.get(), &now) != 0 || now.st_ctim.tv_sec != then.tv_sec ||
            now.st_ctim.tv_nsec != then.tv_nsec) {
            unread_.insert(inode);
        }
    }
    return unread_.size() > before;
}

/// None if it is not where the index has it.
descriptor tree_scanner::open_directory(std::uint64_t inode) {
    descriptor open = open_path(root_, index_.path_of(inode), to_list);
    if (!open) { require_no_shortage(errno); }
    struct stat seen{};
    return open && checked(::fstat(open.get(), &seen)) == 0 && seen.st_ino == inode ? std::move(open) : descriptor{};
}

void tree_scanner::lose_track() noexcept {
    watch_.reset();
    read_.clear();
    unread_.clear();
}

descriptor open_path(const node& root, std::string_view path, int flags) {
    descriptor on_the_way;
    while (path.size() >= PATH_MAX) {
        const std::size_t slash = path.rfind('/', PATH_MAX - 1);
        on_the_way = open_beneath(on_the_way ? on_the_way.get() : root.get(),
                                  std::string{path.substr(0, slash)}.c_str(), O_PATH | O_DIRECTORY);
        if (!on_the_way) { return on_the_way; }
        path.remove_prefix(slash + 1);
    }
    return open_beneath(on_the_way ? on_the_way.get() : root.get(), std::string{path}.c_str(), flags);
}

}  // namespace nfsd
