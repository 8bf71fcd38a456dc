#pragma once

#include <rpcrdma/detail/export.h>

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace rpcrdma::detail {
class arena_state;
struct bytes_access;
}  // namespace rpcrdma::detail

namespace rpcrdma::xdr {

class arena;

/// The counted owner of some memory. Derive from it to lend buffers of your own without allocating. The object
/// must live until its recycle() has run.
class RPCRDMA_API storage {
public:
    storage(const storage&) = delete;
    storage& operator=(const storage&) = delete;

protected:
    /// Owns memory outside any arena. An RDMA device reaches it by a copy, or by a registration for each call.
    storage() noexcept = default;
    /// Owns memory inside `whole`, which stays alive as long as this object.
    explicit storage(const arena& whole) noexcept;
    virtual ~storage() = default;

private:
    friend class bytes;
    friend struct detail::bytes_access;

    /// Runs when the last `bytes` drops its reference, on that thread. The object may then be deleted or lent again.
    virtual void recycle() noexcept = 0;

    std::atomic<std::size_t> references_{0};
    std::shared_ptr<detail::arena_state> arena_;
};

/// A slice of memory that keeps its storage alive. Copies share the memory, and may live on different threads; one
/// object is for one thread at a time.
class RPCRDMA_API bytes {
public:
    bytes() noexcept = default;
    /// Takes a reference to `owner`, whose memory must hold `memory`.
    bytes(storage& owner, std::span<std::byte> memory) noexcept : bytes{&owner, memory.data(), memory.size()} {}

    /// These return heap memory, uninitialised or a copy, and throw std::bad_alloc. A pool is faster for bulk data.
    [[nodiscard]] static bytes allocate(std::size_t size);
    [[nodiscard]] static bytes copy_of(std::span<const std::byte> source);
    [[nodiscard]] static bytes copy_of(std::string_view source) { return copy_of(std::as_bytes(std::span{source})); }
    /// Returns a slice with no owner. A call uses the memory until it completes; a reply copies it at once.
    /// The library writes only to what it is given as a destination.
    [[nodiscard]] static bytes borrow(std::span<const std::byte> memory) noexcept {
        return {nullptr, const_cast<std::byte*>(memory.data()), memory.size()};
    }

    bytes(const bytes& other) noexcept : bytes{other.owner_, other.data_, other.size_} {}
    bytes(bytes&& other) noexcept
        : owner_{std::exchange(other.owner_, nullptr)},
          data_{std::exchange(other.data_, nullptr)},
          size_{std::exchange(other.size_, 0)} {}
    bytes& operator=(bytes other) noexcept {
        std::swap(owner_, other.owner_);
        data_ = other.data_;
        size_ = other.size_;
        return *this;
    }
    ~bytes() {
        if (owner_ != nullptr && owner_->references_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
            owner_->recycle();
        }
    }

    /// Empties the slice. This is cheaper than an assignment if it is empty already.
    void reset() noexcept {
        if (data_ != nullptr || owner_ != nullptr) { *this = {}; }
    }

    [[nodiscard]] std::byte* data() const noexcept { return data_; }
    [[nodiscard]] std::size_t size() const noexcept { return size_; }
    [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
    [[nodiscard]] std::byte* begin() const noexcept { return data_; }
    [[nodiscard]] std::byte* end() const noexcept { return data_ + size_; }
    [[nodiscard]] std::span<std::byte> span() const noexcept { return {data_, size_}; }
    [[nodiscard]] std::string_view text() const noexcept { return {reinterpret_cast<const char*>(data_), size_}; }

    /// Returns a part of this slice, which must lie inside it.
    [[nodiscard]] bytes slice(std::size_t offset, std::size_t size) const noexcept {
        assert(offset <= size_ && size <= size_ - offset);
        return {owner_, data_ + offset, size};
    }
    [[nodiscard]] bytes first(std::size_t size) const noexcept { return slice(0, size); }
    /// Drops that many bytes, at most size(), from the front.
    void remove_prefix(std::size_t size) noexcept {
        assert(size <= size_);
        data_ += size;
        size_ -= size;
    }
    /// Shortens the slice to at most `size`.
    void truncate(std::size_t size) noexcept { size_ = size < size_ ? size : size_; }

    /// Returns null for borrowed memory.
    [[nodiscard]] storage* owner() const noexcept { return owner_; }
    /// Whether this is the only reference to its storage.
    [[nodiscard]] bool unique() const noexcept {
        return owner_ != nullptr && owner_->references_.load(std::memory_order_acquire) == 1;
    }

    /// Compares the contents.
    friend bool operator==(const bytes& left, const bytes& right) noexcept { return left.text() == right.text(); }

private:
    friend struct detail::bytes_access;

    bytes(storage* owner, std::byte* data, std::size_t size) noexcept : owner_{owner}, data_{data}, size_{size} {
        if (owner_ != nullptr) { owner_->references_.fetch_add(1, std::memory_order_relaxed); }
    }

    storage* owner_ = nullptr;
    std::byte* data_ = nullptr;
    std::size_t size_ = 0;
};

}  // namespace rpcrdma::xdr
