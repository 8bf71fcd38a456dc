#include "export_tree.hpp"

#include "counted.hpp"
#include "directory_reader.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <climits>
#include <filesystem>

namespace nfsd {
namespace {

/// More would leave too few threads for the calls that need no search.
constexpr std::size_t max_searchers = 4;

descriptor open_beneath(int directory, const std::string& path, int flags) noexcept {
    open_how how{.flags = static_cast<unsigned>(flags | O_NOFOLLOW | O_CLOEXEC),
                 .mode = 0,
                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    return descriptor{static_cast<int>(::syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how))};
}

descriptor open_root(const std::string& path) {
    const descriptor named{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    descriptor held = named ? open_beneath(named.get(), ".", O_PATH) : descriptor{};
    if (!held) {
        throw std::system_error{errno, std::system_category(),
                                errno == ENOSYS ? "this needs Linux 5.8 or later" : path};
    }
    return held;
}

std::string real_path(const std::string& directory) {
    std::error_code error;
    std::string path = std::filesystem::canonical(directory, error);
    if (error) { throw std::system_error{error, directory}; }
    return path;
}

/// Whether the path just tried leads nowhere, as against failing for now.
bool is_dead_end(int error_number) noexcept {
    return error_number == ENOENT || error_number == ENOTDIR || error_number == ELOOP || error_number == EXDEV;
}

}  // namespace

void check_name(std::string_view name) {
    require(name.size() <= NAME_MAX, status::nametoolong);
    require(!name.empty() && name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos,
            status::acces);
}

export_tree::export_tree(const std::string& directory, std::size_t max_remembered)
    : path_{real_path(directory)},
      root_{open_root(path_)},
      root_for_sync_{::open(root_.proc_path().c_str(), O_RDONLY | O_CLOEXEC)},
      tag_{export_tag(root_.id())},
      index_{root_.id().inode, max_remembered} {
    if (!root_for_sync_) { throw std::system_error{errno, std::system_category(), "this needs /proc to be mounted"}; }
}

nfs3::attributes export_tree::attributes_of(const node& file) const noexcept {
    nfs3::attributes shown = file.attributes();
    shown.file_system = tag_;
    return shown;
}

export_tree::found_node export_tree::look_up(const node& directory, const std::string& name) {
    check_name(name);
    if (name == ".") { return open(directory.id()); }
    if (name == "..") {
        // By the path, because the directory may have been moved out of the tree since it was opened.
        static_cast<void>(open(directory.id()));
        const std::string path = index_.find(directory.id()).path;
        const std::size_t slash = path.rfind('/');
        descriptor parent = open_path(slash == std::string::npos ? "." : path.substr(0, slash), O_PATH);
        if (path.empty() || !parent) { return status::jukebox; }
        return adopt(std::move(parent));
    }
    descriptor held = open_beneath(directory.get(), name, O_PATH);
    if (!held) { return errno == EXDEV ? status::acces : status_of(errno); }
    node child = adopt(std::move(held));
    // A subvolume is no mount point, but numbers its inodes on its own.
    if (child.is(nfs3::file_type::directory) && child.device() != root_.device()) { return status::acces; }
    on_linked(child, directory, name);
    return child;
}

void export_tree::on_linked(const node& file, const node& directory, std::string_view name) {
    index_.remember(file.id().inode, directory.id().inode, name);
}

void export_tree::on_unlinked(node& file) {
    file.refresh();
    if (file.attributes().links == 0) { index_.remember_gone(file.id()); }
}

void export_tree::move(const node& file, const node& directory, std::string_view name,
                       const std::function<void()>& rename) {
    const std::lock_guard lock{move_mutex_};
    if (file.is(nfs3::file_type::directory)) { ++directory_moves_; }
    rename();
    on_linked(file, directory, name);
}

void export_tree::lend(node& file, const owner& borrower) {
    has_lent_ = true;
    index_.lend(file.id(), borrower);
    file.lend_to(borrower);
}

void export_tree::sync(const node& file) const {
    if (!file.is(nfs3::file_type::regular) && !file.is(nfs3::file_type::directory)) { return; }
    const descriptor readable{::open(file.proc_path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    // The change has been made, so no status may invite the client to make it again.
    const int synced = readable ? ::fsync(readable.get()) : ::syncfs(root_for_sync_.get());
    require(synced == 0 || errno == EINVAL, status::io);
}

node export_tree::open(const file_id& file) {
    if (auto hinted = follow_hint(file)) { return std::move(*hinted); }
    return search(file);
}

/// Empty if the index does not know where the file is.
std::optional<node> export_tree::follow_hint(const file_id& file) {
    const inode_index::hint hint = index_.find(file);
    require(!hint.is_gone, status::stale);
    if (hint.path.empty()) { return std::nullopt; }
    descriptor held = open_path(hint.path, O_PATH);
    if (!held) {
        require(is_dead_end(errno), status_of(errno));
        return std::nullopt;
    }
    node found = adopt(std::move(held));
    if (found.id().inode != file.inode) { return std::nullopt; }
    require(found.id() == file, status::stale);
    return found;
}

node export_tree::search(const file_id& file) {
    std::uint64_t moves_before = 0;
    const auto follow_settled_hint = [&] {
        const std::lock_guard no_rename{move_mutex_};
        moves_before = directory_moves_;
        return follow_hint(file);
    };
    if (auto hinted = follow_settled_hint()) { return std::move(*hinted); }

    const auto counted = count_in(searchers_);
    require(searchers_ <= max_searchers, status::jukebox);
    const std::lock_guard one_at_a_time{search_mutex_};
    // The search that we waited for has seen the whole tree.
    if (auto hinted = follow_settled_hint()) { return std::move(*hinted); }
    const std::uint64_t moves_at_start = moves_before;

    if (const auto path = scan_for(file.inode)) {
        // Looking it up step by step puts every step in the index, however full that is.
        found_node step = root();
        for (const auto& name : std::filesystem::path{*path}) {
            if (step) { step = look_up(*step, name); }
        }
        if (step && step->id() == file) { return std::move(*step); }
        require(step && step->id().inode == file.inode, status::jukebox);
        throw failure{status::stale};
    }
    if (auto hinted = follow_settled_hint()) { return std::move(*hinted); }
    // A directory may have moved from ahead of the scan to behind it.
    require(moves_before == moves_at_start, status::jukebox);
    index_.remember_gone(file);
    throw failure{status::stale};
}

/// Reads every directory, and remembers what it sees: after a restart more handles will follow this one.
std::optional<std::string> export_tree::scan_for(std::uint64_t inode) {
    std::optional<std::string> found;
    std::vector<std::pair<std::string, std::uint64_t>> pending{{".", root_.id().inode}};
    while (!pending.empty()) {
        const auto [path, parent] = std::move(pending.back());
        pending.pop_back();
        descriptor open = open_path(path, O_RDONLY | O_DIRECTORY);
        struct stat seen{};
        if (!open || ::fstat(open.get(), &seen) != 0 || seen.st_dev != root_.device()) {
            require(open || is_dead_end(errno) || errno == EACCES, status::jukebox);
            continue;
        }
        for (directory_reader entries{std::move(open)}; const dirent64* entry = entries.next();) {
            if (is_dot_name(entry->d_name)) { continue; }
            index_.remember_if_room(entry->d_ino, parent, entry->d_name);
            if (entry->d_ino == inode) { found = path + '/' + entry->d_name; }
            if (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) {
                pending.emplace_back(path + '/' + entry->d_name, entry->d_ino);
            }
        }
    }
    return found;
}

/// Sets errno if there is no such file.
descriptor export_tree::open_path(std::string_view path, int flags) const {
    descriptor on_the_way;
    while (path.size() >= PATH_MAX) {
        const std::size_t slash = path.rfind('/', PATH_MAX - 1);
        on_the_way = open_beneath(on_the_way ? on_the_way.get() : root_.get(), std::string{path.substr(0, slash)},
                                  O_PATH | O_DIRECTORY);
        if (!on_the_way) { return on_the_way; }
        path.remove_prefix(slash + 1);
    }
    return open_beneath(on_the_way ? on_the_way.get() : root_.get(), std::string{path}, flags);
}

node export_tree::adopt(descriptor held) {
    node made{std::move(held)};
    if (const auto borrower = has_lent_ ? index_.borrower_of(made.id()) : std::nullopt) { made.lend_to(*borrower); }
    return made;
}

}  // namespace nfsd
