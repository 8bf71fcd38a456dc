#pragma once

#include <atomic>
#include <memory>

namespace rpcrdma::detail {

/// Counts the pipes that hold files' pages for the replies of one server or client.
using pipe_count = std::atomic<int>;

/// A connection's share of its server's pipes. It may open another while it has fewer than are left, so one that takes
/// no replies leaves the others half. It is safe to use from any thread.
class pipe_share {
public:
    /// Each is a descriptor, and counts against fs.pipe-user-pages-soft, which allows a user 64 of the largest.
    static constexpr int max_pipes = 32;

    explicit pipe_share(std::shared_ptr<pipe_count> all) noexcept : all_{std::move(all)} {}

    [[nodiscard]] bool try_take() noexcept {
        const int own = own_.fetch_add(1);
        const int all = all_->fetch_add(1);
        if (own < max_pipes - all) { return true; }
        give_back();
        return false;
    }
    void give_back() noexcept {
        --own_;
        --*all_;
    }

private:
    std::shared_ptr<pipe_count> all_;
    pipe_count own_ = 0;
};

}  // namespace rpcrdma::detail
