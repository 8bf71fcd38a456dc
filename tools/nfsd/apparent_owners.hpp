#pragma once

#include "file_facts.hpp"

#include <mutex>

namespace nfsd {

/// Whose files are shown as whose, on a server that cannot give a file away. Safe to use from any thread.
///
/// Such a file belongs to the server's user, and has an empty extended attribute named `user.rpcrdma.owner.UID.GID`.
/// The numbers are in the name because listing names needs no right to the file, and reading a value does. Every later
/// server must read this format. The owner of a file that can have no such attribute is kept in memory.
class apparent_owners {
public:
    explicit apparent_owners(std::size_t max_in_memory) noexcept : max_in_memory_{max_in_memory} {}

    /// Makes `file` show its apparent owner, if it has one.
    void show(node& file, waiting waits);
    void assign(node& file, const owner& apparent);

private:
    std::size_t max_in_memory_;
    file_facts<file_id, std::optional<owner>> labels_;
    std::mutex mutex_;
    lru_map<file_id, owner> in_memory_;
};

}  // namespace nfsd
