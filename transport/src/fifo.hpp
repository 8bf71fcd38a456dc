#pragma once

#include <boost/circular_buffer.hpp>

#include <utility>

namespace rpcrdma::detail {

/// A queue that, unlike std::deque, allocates nothing once it has been as long as it gets. Its user bounds it.
template <class T>
class fifo {
public:
    [[nodiscard]] bool empty() const noexcept { return ring_.empty(); }
    [[nodiscard]] std::size_t size() const noexcept { return ring_.size(); }
    [[nodiscard]] T& front() noexcept { return ring_.front(); }
    [[nodiscard]] const T& front() const noexcept { return ring_.front(); }
    [[nodiscard]] T& back() noexcept { return ring_.back(); }
    [[nodiscard]] T& operator[](std::size_t index) noexcept { return ring_[index]; }

    void reserve(std::size_t size) {
        if (size > ring_.capacity()) [[unlikely]] { ring_.set_capacity(2 * size); }
    }
    void push(T value) {
        reserve(size() + 1);
        ring_.push_back(std::move(value));
    }
    T pop() noexcept {
        T first = std::move(ring_.front());
        ring_.pop_front();
        return first;
    }
    void clear() noexcept { ring_.clear(); }

private:
    boost::circular_buffer<T> ring_;
};

}  // namespace rpcrdma::detail
