#pragma once

#include "apparent_owners.hpp"
#include "kernel_handles.hpp"
#include "tree_scanner.hpp"

#include <rpcrdma/options.hpp>
#include <rpcrdma/result.hpp>

namespace nfsd {

/// The way from handles and names to the files of one directory tree, and the only one. Safe to use from any thread.
///
/// A handle holds no path, so that it survives a rename. If the export is a whole file system and the server may, the
/// kernel opens the file by its handle. Otherwise the file must be shown to lie in the tree, by a path that the kernel
/// keeps beneath the root. That path comes from the index, or else from the kernel, or else from the scanner.
class export_tree {
public:
    using found_node = boost::system::result<node, status>;

    /// Throws std::system_error.
    export_tree(const std::string& directory, std::size_t max_remembered, bool has_apparent_owners,
                rpcrdma::log_sink log);

    /// Absolute, and with no symbolic link.
    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    [[nodiscard]] const file_system& system() const noexcept { return system_; }
    /// The root, open for reading.
    [[nodiscard]] int root_descriptor() const noexcept { return open_root_.get(); }
    [[nodiscard]] std::uint64_t scans() const noexcept { return scanner_.scans(); }

    [[nodiscard]] nfs3::handle handle_of(const node& file) const { return encode_handle(tag_, file.id()); }
    [[nodiscard]] nfs3::attributes attributes_of(const node& file) const noexcept;

    [[nodiscard]] file_id id_of(std::span<const std::byte> handle) const;

    /// Without waiting, these reach only what the index and the kernel's cache of names both have.
    [[nodiscard]] node root(waiting waits = waiting::allowed);
    [[nodiscard]] node open(std::span<const std::byte> handle, waiting waits = waiting::allowed);
    /// Any name, "." and ".." too. The root is its own parent.
    [[nodiscard]] found_node look_up(const node& directory, const std::string& name, waiting waits = waiting::allowed);

    /// Each runs the system call that makes that change, and then notes it. Nothing fails after `change`.
    void link(node& file, const node& directory, const std::string& name, const std::function<void()>& change);
    void unlink(node& file, const node& directory, const std::string& name, const std::function<void()>& change);
    /// `replaced` is the file that had the new name, or null.
    void move(node& file, const inode_index::link& from, const inode_index::link& to, node* replaced,
              const std::function<void()>& change);
    /// After any other change to `file`.
    void on_changed(const node& file) noexcept;

    /// Only on a server that has apparent owners.
    void give_to(node& file, const owner& apparent) { owners_->assign(file, apparent); }

private:
    [[nodiscard]] node locate(const file_id& file);
    [[nodiscard]] node locate_in_cache(const file_id& file);
    [[nodiscard]] descriptor open_in_cache(const node& directory, const std::string& path) const;
    [[nodiscard]] std::optional<node> follow(const file_id& file, const std::string& path);
    [[nodiscard]] std::optional<node> follow_every_name(const file_id& file);
    void look_up_mount_points();
    [[nodiscard]] node ask_kernel(const file_id& file);
    [[nodiscard]] std::optional<node> confirm(const node& found);
    [[nodiscard]] node search(const file_id& file);
    [[nodiscard]] found_node parent_of(const node& directory);
    [[nodiscard]] node adopt(descriptor held, waiting waits = waiting::allowed);

    void on_unlinked(node& file, const inode_index::link& name) noexcept;
    void note_fate(const file_id& file, const std::optional<file_id>& successor);
    [[nodiscard]] std::optional<file_id> fate_of(file_id file);

    std::string path_;
    node root_;
    descriptor open_root_;
    file_system system_;
    std::uint32_t tag_;
    std::uint32_t former_tag_ = export_tag(root_.former_id());
    std::optional<handle_opener> kernel_;
    std::optional<apparent_owners> owners_;
    inode_index index_;
    rpcrdma::log_sink log_;

    /// Held around each rename of ours, during which the index may be wrong.
    std::mutex move_mutex_;
    std::timed_mutex search_mutex_;
    std::atomic<std::size_t> searchers_ = 0;
    tree_scanner scanner_{root_, system_, index_};

    std::mutex fates_mutex_;
    /// What became of files: we removed them, or overlayfs knows them by another id now.
    lru_map<file_id, std::optional<file_id>> fates_;
};

/// Fails unless `name` is one component of a path.
void check_name(std::string_view name);

}  // namespace nfsd

namespace rpcrdma::nfs3 {

/// What asking a failed `found_node` for its node does. Boost looks for it in the namespace of the error.
[[noreturn]] inline void throw_exception_from_error(status cause, const boost::source_location& /*asker*/) {
    throw nfsd::failure{cause};
}

}  // namespace rpcrdma::nfs3
