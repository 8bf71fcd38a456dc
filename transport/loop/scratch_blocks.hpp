#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace rpcrdma::detail {

/// Memory that a connection needs only while it reads or writes. The connections of one loop take turns with the same
/// few blocks, so an idle one holds none, and a busy one finds its block in the cache.
class scratch_blocks {
public:
    static constexpr std::size_t block_bytes = 64 * 1024;
    using block = std::unique_ptr<std::byte[]>;

    /// The block holds whatever its last user left, who may have been another client.
    [[nodiscard]] block take() {
        if (count_ == 0) [[unlikely]] { return std::make_unique_for_overwrite<std::byte[]>(block_bytes); }
        --count_;
        return std::move(idle_[count_]);
    }
    /// Leaves `used` null. It may be null already.
    void give_back(block& used) noexcept {
        if (used && count_ < idle_.size()) [[likely]] { idle_[count_++].swap(used); }
        used.reset();
    }

private:
    std::array<block, 4> idle_;
    std::size_t count_ = 0;
};

}  // namespace rpcrdma::detail
