#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

namespace rpcrdma::detail {

/// A queue that, unlike std::deque, allocates nothing once it has been as long as it gets. Its user bounds it.
/// It is on the path of every message, where boost::circular_buffer cost several times as much.
template <class T>
class fifo {
public:
    [[nodiscard]] bool empty() const noexcept { return first_ == end_; }
    [[nodiscard]] std::size_t size() const noexcept { return end_ - first_; }
    [[nodiscard]] T& front() noexcept { return ring_[first_ & mask_]; }
    [[nodiscard]] const T& front() const noexcept { return ring_[first_ & mask_]; }
    [[nodiscard]] T& back() noexcept { return ring_[(end_ - 1) & mask_]; }
    [[nodiscard]] T& operator[](std::size_t index) noexcept { return ring_[(first_ + index) & mask_]; }

    void reserve(std::size_t count) {
        while (count > mask_ + 1) [[unlikely]] { grow(); }
    }
    void push(T value) { add() = std::move(value); }
    /// Adds an entry that holds whatever it last held. Filling that in is faster than pushing one that was just made,
    /// whose copy has to wait for each of its stores.
    [[nodiscard]] T& add() {
        reserve(size() + 1);
        return ring_[end_++ & mask_];
    }
    /// Moves out as many entries as there are, or as fit. Returns how many.
    std::size_t pop_into(std::span<T> out) noexcept {
        out = out.first(std::min(out.size(), size()));
        for (std::size_t index = 0; index < out.size(); ++index) { out[index] = std::move((*this)[index]); }
        first_ += out.size();
        return out.size();
    }
    T pop() noexcept { return std::move(ring_[first_++ & mask_]); }
    void clear() noexcept {
        while (!empty()) { pop(); }
    }
    /// Frees the memory of a queue that is empty.
    void shrink() noexcept {
        if (empty()) { *this = {}; }
    }

private:
    [[gnu::noinline]] void grow() {
        std::vector<T> larger(ring_.empty() ? 4 : 2 * ring_.size());
        const std::size_t count = size();
        for (std::size_t index = 0; index < count; ++index) { larger[index] = pop(); }
        ring_ = std::move(larger);
        mask_ = ring_.size() - 1;
        first_ = 0;
        end_ = count;
    }

    std::vector<T> ring_;  // Its size is zero or a power of two.
    std::size_t mask_ = ~std::size_t{0};
    std::size_t first_ = 0;
    std::size_t end_ = 0;
};

}  // namespace rpcrdma::detail
