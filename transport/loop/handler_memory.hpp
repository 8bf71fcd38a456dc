#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

namespace rpcrdma::detail {

/// Room for one operation of Asio's at a time, so that starting it again cannot fail. A second goes to the heap.
class handler_memory {
public:
    template <class T>
    struct allocator {
        using value_type = T;

        explicit allocator(handler_memory& room) noexcept : from{&room} {}
        template <class Other>
        allocator(const allocator<Other>& other) noexcept : from{other.from} {}

        [[nodiscard]] T* allocate(std::size_t count) const { return static_cast<T*>(from->take(count * sizeof(T))); }
        void deallocate(T* memory, std::size_t /*count*/) const noexcept { from->give_back(memory); }
        bool operator==(const allocator&) const = default;

        handler_memory* from;
    };

    /// A handler whose operation lives here. It must keep this object alive.
    template <class Function>
    struct handler : Function {
        using allocator_type = allocator<void>;
        [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator_type{*room}; }

        handler_memory* room;
    };
    template <class Function>
    handler<Function> hold(Function function) noexcept {
        return {std::move(function), this};
    }

private:
    void* take(std::size_t size) {
        if (size > room_.size()) { return ::operator new(size); }
        const bool was_taken = taken_.exchange(true);
        return was_taken ? ::operator new(size) : room_.data();
    }
    void give_back(void* memory) noexcept {
        if (memory != room_.data()) {
            ::operator delete(memory);
            return;
        }
        taken_.store(false, std::memory_order_release);
    }

    alignas(std::max_align_t) std::array<std::byte, 256> room_;
    std::atomic<bool> taken_ = false;  // Under a strand, Asio gives it back on any of its threads.
};

}  // namespace rpcrdma::detail
