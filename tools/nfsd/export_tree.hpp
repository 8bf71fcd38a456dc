#pragma once

#include "inode_index.hpp"

#include <rpcrdma/result.hpp>

#include <atomic>
#include <functional>

namespace nfsd {

/// The way from handles and names to the files of one directory tree, and the only one.
///
/// Every file is reached from the root by a path that the kernel keeps beneath it, with no symbolic link and no mount
/// point on the way. A handle holds no path, so that it survives a rename: the index supplies one. If that has none,
/// as after a restart, or a wrong one, the tree is searched. Safe to use from any thread.
class export_tree {
public:
    using found_node = boost::system::result<node, status>;

    /// Throws std::system_error.
    export_tree(const std::string& directory, std::size_t max_remembered);

    /// Absolute, and with no symbolic link.
    [[nodiscard]] const std::string& path() const noexcept { return path_; }
    [[nodiscard]] nfs3::handle handle_of(const node& file) const { return encode_handle(tag_, file.id()); }
    [[nodiscard]] nfs3::attributes attributes_of(const node& file) const noexcept;

    [[nodiscard]] node root() { return open(root_.id()); }
    [[nodiscard]] node open(std::span<const std::byte> handle) { return open(decode_handle(tag_, handle)); }
    /// Any name, "." and ".." too. The root is its own parent.
    [[nodiscard]] found_node look_up(const node& directory, const std::string& name);

    void on_linked(const node& file, const node& directory, std::string_view name);
    void on_unlinked(node& file);
    /// Runs `rename`, which moves `file` to that place, so that no handle seems stale meanwhile.
    void move(const node& file, const node& directory, std::string_view name, const std::function<void()>& rename);
    /// A server that cannot give a file away shows it as theirs for as long as it remembers the file.
    void lend(node& file, const owner& borrower);

    /// Puts a regular file or a directory on the disk.
    void sync(const node& file) const;

private:
    [[nodiscard]] node open(const file_id& file);
    [[nodiscard]] std::optional<node> follow_hint(const file_id& file);
    [[nodiscard]] node search(const file_id& file);
    [[nodiscard]] std::optional<std::string> scan_for(std::uint64_t inode);
    [[nodiscard]] descriptor open_path(std::string_view path, int flags) const;
    [[nodiscard]] node adopt(descriptor held);

    std::string path_;
    node root_;
    descriptor root_for_sync_;
    std::uint32_t tag_;
    inode_index index_;
    std::atomic<bool> has_lent_ = false;
    std::mutex move_mutex_;
    std::atomic<std::uint64_t> directory_moves_ = 0;
    std::mutex search_mutex_;
    std::atomic<std::size_t> searchers_ = 0;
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
