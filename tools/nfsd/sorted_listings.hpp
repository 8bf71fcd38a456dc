#pragma once

#include "lru_map.hpp"
#include "node.hpp"

#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace nfsd {

/// Cookies for the file systems whose own positions shift when an entry is removed. A name's cookie is a hash of it,
/// and names are listed in that order, so it outlasts any change and a restart. Safe to use from any thread.
class sorted_listings {
public:
    struct entry {
        std::uint64_t cookie = 0;
        std::uint64_t inode = 0;
        std::string name;
    };
    using listing = std::shared_ptr<const std::vector<entry>>;

    /// The directory is read for a listing that starts, which also serves the calls that continue it. So the result
    /// may have names that have gone since, and lack new ones.
    [[nodiscard]] listing of(const node& directory, bool is_start);
    /// Once a listing has reached its end.
    void forget(const node& directory) noexcept;

private:
    struct kept {
        /// Null once it has been forgotten.
        listing names;
        std::uint64_t begun = 0;

        [[nodiscard]] std::size_t size() const noexcept { return names ? names->size() : 0; }
    };

    void keep(const file_id& directory, kept reading);

    std::mutex mutex_;
    lru_map<file_id, kept> listings_;
    std::size_t names_ = 0;
    std::uint64_t readings_ = 0;
};

}  // namespace nfsd
