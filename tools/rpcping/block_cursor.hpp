#pragma once

#include <algorithm>
#include <cstdint>
#include <unordered_set>

namespace rpcping {

/// Goes round one thread's part of a file, in order. Threads share blocks only if there are fewer than threads.
class block_cursor {
public:
    /// The file has at least one block.
    block_cursor(std::uint64_t file_blocks, std::uint32_t thread, std::uint32_t threads)
        : blocks_{std::max<std::uint64_t>(file_blocks / threads, 1)}, first_{thread * blocks_ % file_blocks} {}

    [[nodiscard]] std::uint64_t next() noexcept {
        if (place_ == blocks_) { place_ = 0; }
        return first_ + place_++;
    }

    /// Works as next() does, but passes over blocks that have been claimed and not released, as that of a slow call.
    /// One must be free.
    [[nodiscard]] std::uint64_t claim() {
        for (;;) {
            if (const std::uint64_t block = next(); claimed_.insert(block).second) { return block; }
        }
    }
    void release(std::uint64_t block) { claimed_.erase(block); }

private:
    std::uint64_t blocks_;
    std::uint64_t first_;
    std::uint64_t place_ = 0;
    std::unordered_set<std::uint64_t> claimed_;
};

}  // namespace rpcping
