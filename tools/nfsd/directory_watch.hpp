#pragma once

#include "descriptor.hpp"

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace nfsd {

/// Learns by inotify of the names that directories gain. The kernel keeps the events until they are asked for.
class directory_watch {
public:
    struct event {
        std::uint64_t directory;
        /// Empty if the directory itself has been removed.
        std::string name;
    };

    /// It takes at most half of the watches that its user may have.
    directory_watch();

    /// False, for good, once a directory could not be watched or an event was lost.
    [[nodiscard]] bool misses_nothing() const noexcept { return misses_nothing_; }
    void add(const descriptor& directory, std::uint64_t inode);
    [[nodiscard]] bool has_events() const noexcept;
    /// Those that are there now.
    [[nodiscard]] std::vector<event> take_events();

private:
    [[nodiscard]] std::size_t waiting_bytes() const noexcept;

    descriptor events_;
    bool misses_nothing_;
    std::size_t max_watches_ = 0;
    std::unordered_map<int, std::uint64_t> inodes_;
};

}  // namespace nfsd
