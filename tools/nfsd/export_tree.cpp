#include "export_tree.hpp"

#include "counted.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <mntent.h>

#include <climits>
#include <filesystem>

namespace nfsd {
namespace {

namespace fs = std::filesystem;
using nfs3::file_type;

/// More would leave too few threads for the calls that need no search, so further ones wait only a moment.
constexpr std::size_t max_searchers = 4;
constexpr std::chrono::milliseconds extra_searchers_wait{250};
/// How often a search goes after a file while the tree keeps changing.
constexpr int max_search_rounds = 64;
constexpr std::size_t max_fates = 65536;

descriptor open_root(const std::string& path) {
    const descriptor named{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    descriptor held = named ? open_beneath(named.get(), ".", O_PATH) : descriptor{};
    if (!held) {
        throw std::system_error{errno, std::system_category(),
                                errno == ENOSYS ? "this needs Linux 5.8 or later" : path};
    }
    return held;
}

descriptor open_again(const node& root, const std::string& path) {
    descriptor opened{::open(root.path().c_str(), O_RDONLY | O_CLOEXEC)};
    if (!opened) {
        throw std::system_error{errno, std::system_category(),
                                errno == ENOENT ? "this needs /proc to be mounted" : path};
    }
    return opened;
}

std::string real_path(const std::string& directory) {
    std::error_code error;
    std::string path = fs::canonical(directory, error);
    if (error) { throw std::system_error{error, directory}; }
    return path;
}

bool has_one_name(const node& file) noexcept { return file.is(file_type::directory) || file.attributes().links <= 1; }

/// Where the kernel last saw the file. Empty if that is too long to say.
fs::path kernels_path_of(const node& file) {
    std::error_code ignored;
    return fs::read_symlink(file.path().c_str(), ignored);
}

std::vector<fs::path> mount_points() {
    const std::unique_ptr<FILE, int (*)(FILE*)> table{::setmntent("/proc/thread-self/mounts", "re"), ::endmntent};
    require_or_errno(table != nullptr);
    std::vector<fs::path> points;
    std::vector<char> line(4 * PATH_MAX);
    for (mntent entry{}; ::getmntent_r(table.get(), &entry, line.data(), static_cast<int>(line.size())) != nullptr;) {
        points.emplace_back(entry.mnt_dir);
    }
    return points;
}

}  // namespace

void check_name(std::string_view name) {
    require(name.size() <= NAME_MAX, status::nametoolong);
    require(!name.empty() && name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos,
            status::acces);
}

export_tree::export_tree(const std::string& directory, std::size_t max_remembered, bool has_apparent_owners,
                         rpcrdma::log_sink log)
    : path_{real_path(directory)},
      root_{open_root(path_)},
      open_root_{open_again(root_, path_)},
      system_{open_root_.get()},
      tag_{export_tag(root_.id())},
      kernel_{handle_opener::make(open_root_.get(), root_.id(), system_)},
      index_{root_.id().inode, max_remembered},
      log_{std::move(log)} {
    if (has_apparent_owners) { owners_.emplace(max_remembered); }
}

nfs3::attributes export_tree::attributes_of(const node& file) const noexcept {
    nfs3::attributes shown = file.attributes();
    shown.file_system = tag_;
    return shown;
}

file_id export_tree::id_of(std::span<const std::byte> handle) const { return decode_handle(tag_, handle, former_tag_); }

node export_tree::root(waiting waits) {
    return adopt(descriptor{checked(::fcntl(root_.get(), F_DUPFD_CLOEXEC, 0))}, waits);
}

node export_tree::open(std::span<const std::byte> handle, waiting waits) {
    const file_id asked = id_of(handle);
    if (asked == root_.id() || asked == root_.former_id()) { return root(waits); }
    if (waits == waiting::never) { return locate_in_cache(asked); }
    if (!system_.is_overlay) { return locate(asked); }

    const file_id latest = fate_of(asked).value_or(asked);
    node found = locate(latest);
    // Release 1's id holds only until the file is copied up.
    if (found.id() != latest && !found.is_stand_in()) { note_fate(latest, found.id()); }
    found.show_inode(asked.inode);
    return found;
}

export_tree::found_node export_tree::look_up(const node& directory, const std::string& name, waiting waits) {
    check_name(name);
    if (name == "." || name == "..") { require_leave_to_wait(waits); }
    if (name == ".") { return locate(directory.id()); }
    if (name == "..") { return parent_of(directory); }
    if (directory.is_stand_in()) { return status::noent; }

    const inode_index::moment seen = index_.now();
    descriptor held =
        waits == waiting::never ? open_in_cache(directory, name) : open_beneath(directory.get(), name.c_str(), O_PATH);
    if (!held && errno != EXDEV) { return status_of(errno); }
    node child = held ? adopt(std::move(held), waits) : node::stand_in(directory, name.c_str());
    // A subvolume is no mount point, but numbers its inodes on its own.
    if (!child.is_stand_in() && child.is(file_type::directory) && child.device() != root_.device()) {
        require_leave_to_wait(waits);
        child = node::stand_in(directory, name.c_str());
    }
    index_.remember(child.id().inode, {directory.id().inode, name}, has_one_name(child), seen);
    return child;
}

void export_tree::link(node& file, const node& directory, const std::string& name,
                       const std::function<void()>& change) {
    const inode_index::moment seen = index_.now();
    change();
    on_changed(file);
    if (!attempt([&] { index_.remember(file.id().inode, {directory.id().inode, name}, false, seen); })) {
        scanner_.distrust_index();
    }
}

void export_tree::unlink(node& file, const node& directory, const std::string& name,
                         const std::function<void()>& change) {
    const inode_index::link removed{directory.id().inode, name};
    change();
    on_unlinked(file, removed);
}

void export_tree::move(node& file, const inode_index::link& from, const inode_index::link& to, node* replaced,
                       const std::function<void()>& change) {
    const std::lock_guard lock{move_mutex_};
    const inode_index::moment seen = index_.now();
    change();
    // Renaming one name of a file onto another does nothing.
    if (replaced != nullptr && replaced->id() == file.id()) { return; }
    if (replaced != nullptr) { on_unlinked(*replaced, to); }
    if (!attempt([&] { index_.remember_rename(file.id().inode, to, has_one_name(file), seen); })) {
        scanner_.distrust_index();
    }
    index_.forget(file.id().inode, from);
    on_changed(file);
}

/// Overlayfs gives a file that it copies up another id, if it cannot keep the file's origin or has to part it from its
/// other names. Clients hold the old one.
void export_tree::on_changed(const node& file) noexcept {
    if (!system_.is_overlay) { return; }
    attempt([&] {
        const inode_index::moment seen = index_.now();
        const file_id now = file.present_id();
        if (now == file.id()) { return; }
        for (const auto& name : index_.links_of(file.id().inode)) { index_.remember(now.inode, name, false, seen); }
        note_fate(file.id(), now);
    });
}

node export_tree::locate(const file_id& file) {
    if (file == root_.id()) { return root(); }
    const bool kernel_knows = kernel_ && !may_be_stand_in(file);
    if (kernel_knows && kernel_->reaches_only_the_export()) { return ask_kernel(file); }
    if (auto hinted = follow(file, index_.path_of(file.inode))) { return std::move(*hinted); }

    require(fate_of(file).has_value(), status::stale);
    if (kernel_knows) {
        if (auto inside = confirm(ask_kernel(file))) { return std::move(*inside); }
    }
    if (may_be_stand_in(file)) { look_up_mount_points(); }
    {
        const std::lock_guard no_rename{move_mutex_};
        if (auto hinted = follow_every_name(file)) { return std::move(*hinted); }
    }
    return search(file);
}

/// Only locate() can tell that a handle is stale.
node export_tree::locate_in_cache(const file_id& file) {
    const std::string path = index_.path_of(file.inode);
    descriptor held = path.empty() ? descriptor{} : open_in_cache(root_, path);
    if (!held) { throw would_wait{}; }
    node found = adopt(std::move(held), waiting::never);
    if (found.id() != file) { throw would_wait{}; }
    return found;
}

/// Returns none, with ENOENT, if the kernel knows that the name is not there. RESOLVE_CACHED came with Linux 5.12.
descriptor export_tree::open_in_cache(const node& directory, const std::string& path) const {
    descriptor held = open_beneath(directory.get(), path.c_str(), O_PATH, system_.is_in_memory ? 0 : RESOLVE_CACHED);
    if (!held && errno != ENOENT) { throw would_wait{}; }
    return held;
}

/// Puts the stand-ins into the index. A scan would not tell a file that is mounted on from any other.
void export_tree::look_up_mount_points() {
    const fs::path top = kernels_path_of(root_);
    for (const fs::path& point : mount_points()) {
        const auto [unmatched, below] = std::mismatch(top.begin(), top.end(), point.begin(), point.end());
        if (unmatched != top.end()) { continue; }
        found_node step = root();
        for (auto name = below; name != point.end() && step; ++name) { step = look_up(*step, *name); }
    }
}

/// Empty if the path does not lead to the file.
std::optional<node> export_tree::follow(const file_id& file, const std::string& path) {
    if (path.empty()) { return std::nullopt; }
    descriptor held = open_path(root_, path, O_PATH);
    const int error = held ? 0 : errno;
    require(held || is_dead_end(error), status_of(error));
    if (held) {
        node found = adopt(std::move(held));
        if (found.id() == file || found.former_id() == file) { return found; }
        const bool is_in_subvolume = !system_.is_overlay && found.device() != root_.device();
        require(found.id().inode != file.inode || is_in_subvolume, status::stale);
    }
    // The handle may be a stand-in's, or that of what has been mounted on since.
    if (!may_be_stand_in(file) && error != EXDEV) { return std::nullopt; }
    const fs::path whole{path};
    descriptor parent = open_path(root_, whole.has_parent_path() ? whole.parent_path().native() : ".", O_PATH);
    if (!parent) { return std::nullopt; }
    found_node last = look_up(adopt(std::move(parent)), whole.filename());
    if (!last || !last->is_stand_in()) { return std::nullopt; }
    last->show_inode(file.inode);
    return std::move(*last);
}

std::optional<node> export_tree::follow_every_name(const file_id& file) {
    const inode_index::moment seen = index_.now();
    for (const inode_index::link& name : index_.links_of(file.inode)) {
        if (auto found = follow(file, index_.path_of(name))) {
            index_.remember(file.inode, name, has_one_name(*found), seen);
            return found;
        }
    }
    return std::nullopt;
}

/// The file may lie anywhere on the file system.
node export_tree::ask_kernel(const file_id& file) {
    node found = adopt(kernel_->open(file));
    require(found.id() == file && found.attributes().links > 0, status::stale);
    return found;
}

/// Walks the path that the kernel gives for `found`, which also puts each step into the index. The kernel may know no
/// path for a file, or that of another of its names, but it always knows a directory's. The path alone proves
/// nothing: to a process that has changed its root, files outside that have paths which begin with "/" too.
std::optional<node> export_tree::confirm(const node& found) {
    const fs::path top = kernels_path_of(root_);
    const fs::path whole = kernels_path_of(found);
    if (top.empty() || whole.empty()) { return std::nullopt; }
    const auto [unmatched, below] = std::mismatch(top.begin(), top.end(), whole.begin(), whole.end());
    if (unmatched != top.end()) {
        require(!found.is(file_type::directory), status::stale);
        return std::nullopt;
    }

    node step = root();
    for (auto name = below; name != whole.end(); ++name) {
        found_node next = look_up(step, *name);
        if (!next) { return std::nullopt; }
        step = std::move(*next);
    }
    return step.id() == found.id() ? std::optional{std::move(step)} : std::nullopt;
}

node export_tree::search(const file_id& file) {
    const auto counted = count_in(searchers_);
    std::unique_lock one_at_a_time{search_mutex_, std::defer_lock};
    if (searchers_ <= max_searchers) {
        one_at_a_time.lock();
    } else {
        require(one_at_a_time.try_lock_until(std::chrono::system_clock::now() + extra_searchers_wait), status::jukebox);
    }

    bool has_scanned = false;
    for (int round = 0; round < max_search_rounds; ++round) {
        scanner_.catch_up();
        {
            const std::lock_guard no_rename{move_mutex_};
            if (auto hinted = follow_every_name(file)) { return std::move(*hinted); }
        }
        if (scanner_.is_behind()) { continue; }
        // A file that the scan has seen and that has moved since is alive, but another scan would fare no better.
        if (has_scanned && scanner_.has_missed_a_move(file.inode)) { break; }
        require(!has_scanned && scanner_.is_worth_scanning_for(file.inode), status::stale);
        scanner_.scan(file.inode);
        has_scanned = true;
        if (log_ && index_.has_dropped_any()) {
            log_(rpcrdma::log_level::warning, "the export has more names than are kept in memory, so finding a file "
                                              "may take a scan; raise --remember");
        }
    }
    throw failure{status::jukebox};
}

export_tree::found_node export_tree::parent_of(const node& directory) {
    if (directory.id() == root_.id()) { return root(); }
    if (directory.is_stand_in()) {
        const inode_index::links names = index_.links_of(directory.id().inode);
        descriptor held = open_path(root_, names.empty() ? "" : index_.path_of(names.front().parent), O_PATH);
        if (!held) { return status::jukebox; }
        return adopt(std::move(held));
    }
    // The directory may have been moved out of the tree since it was opened, so its parent is taken only for an id.
    descriptor held{::openat(directory.get(), "..", O_PATH | O_CLOEXEC)};
    if (!held) { return status_of(errno); }
    const node parent{std::move(held)};
    if (parent.device() != root_.device()) { return status::acces; }
    return locate(parent.id());
}

node export_tree::adopt(descriptor held, waiting waits) {
    node made{std::move(held), waits};
    if (owners_) { owners_->show(made, waits); }
    return made;
}

void export_tree::on_unlinked(node& file, const inode_index::link& name) noexcept {
    index_.forget(file.id().inode, name);
    attempt([&] {
        // A file of an overlay's lower layer keeps its count of links.
        const bool was_last = system_.is_overlay && has_one_name(file);
        file.refresh();
        if (!was_last && file.attributes().links > 0) { return; }
        // Without a generation the next file could have the same id.
        if (file.id().generation != 0) { note_fate(file.id(), std::nullopt); }
        index_.forget_if_nameless(file.id().inode);
    });
}

void export_tree::note_fate(const file_id& file, const std::optional<file_id>& successor) {
    const std::lock_guard lock{fates_mutex_};
    fates_.put(file, successor, max_fates);
}

/// The id that the file has now, as far as we know. Empty if we removed it.
std::optional<file_id> export_tree::fate_of(file_id file) {
    constexpr int max_steps = 3;  // From release 1's id to ours, then a copy, then its removal.
    const std::lock_guard lock{fates_mutex_};
    for (int step = 0; step < max_steps; ++step) {
        const std::optional<file_id>* fate = fates_.use(file);
        if (fate == nullptr) { break; }
        if (!*fate) { return std::nullopt; }
        file = **fate;
    }
    return file;
}

}  // namespace nfsd
