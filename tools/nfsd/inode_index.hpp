#pragma once

#include "node.hpp"

#include <list>
#include <mutex>
#include <unordered_map>

namespace nfsd {

/// Where each file was last seen: its directory and its name there. These are only hints, which the tree checks.
/// When it is full, those that were not used for longest go. Safe to use from any thread.
class inode_index {
public:
    struct hint {
        /// From the root, which is ".". Empty if some part of it is not known.
        std::string path;
        bool is_gone = false;
    };

    inode_index(std::uint64_t root, std::size_t max_entries) noexcept : root_{root}, max_entries_{max_entries} {}

    [[nodiscard]] hint find(const file_id& file);
    void remember(std::uint64_t inode, std::uint64_t parent, std::string_view name);
    /// The same, but it pushes nothing out.
    void remember_if_room(std::uint64_t inode, std::uint64_t parent, std::string_view name);
    /// So that its handle causes no search.
    void remember_gone(const file_id& file);

    void lend(const file_id& file, const owner& borrower);
    [[nodiscard]] std::optional<owner> borrower_of(const file_id& file);

private:
    struct entry {
        std::uint64_t inode = 0;
        std::uint64_t parent = 0;
        std::string name = {};
        /// Of the file that is gone or lent.
        std::uint32_t generation = 0;
        bool is_gone = false;
        std::optional<owner> borrower = {};

        void move_to(std::uint64_t directory, std::string_view new_name);
    };

    [[nodiscard]] entry* use(std::uint64_t inode) noexcept;
    entry& use_or_add(std::uint64_t inode);

    std::uint64_t root_;
    std::size_t max_entries_;
    std::mutex mutex_;
    std::list<entry> by_use_;  // The latest first.
    std::unordered_map<std::uint64_t, std::list<entry>::iterator> by_inode_;
};

}  // namespace nfsd
