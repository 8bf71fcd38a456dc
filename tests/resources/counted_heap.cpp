#include "tests/resources/counted_heap.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>

namespace rpcrdma::test::heap {
namespace {

std::atomic<std::size_t> made = 0;
std::atomic<std::size_t> freed = 0;
thread_local std::size_t until_failure = 0;
thread_local bool keeps_failing = false;
thread_local bool failed = false;

/// Counts an allocation, unless it is to fail.
bool grant() noexcept {
    if (until_failure == 1) {
        failed = true;
        until_failure = keeps_failing ? 1 : 0;
        return false;
    }
    if (until_failure > 1) { --until_failure; }
    ++made;
    return true;
}

void* take(std::size_t size) noexcept { return grant() ? std::malloc(size) : nullptr; }

void give_back(void* block) noexcept {
    if (block != nullptr) { ++freed; }
    std::free(block);
}

}  // namespace

std::size_t allocations() noexcept { return made; }
std::size_t live_blocks() noexcept { return made - freed; }

void fail_at(std::size_t nth, bool persistent) noexcept {
    until_failure = nth;
    keeps_failing = persistent;
    failed = false;
}
bool has_failed() noexcept { return failed; }
void recover() noexcept { until_failure = 0; }

}  // namespace rpcrdma::test::heap

namespace heap = rpcrdma::test::heap;

void* operator new(std::size_t size) {
    void* block = heap::take(size);
    return block != nullptr ? block : throw std::bad_alloc{};
}
void* operator new[](std::size_t size) { return operator new(size); }
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return heap::take(size); }
void operator delete(void* block) noexcept { heap::give_back(block); }
void operator delete[](void* block) noexcept { heap::give_back(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { heap::give_back(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { heap::give_back(block); }

// The linker sends the calls of the library's pools here (--wrap).
extern "C" {
decltype(::mmap) __real_mmap;
decltype(::munmap) __real_munmap;

void* __wrap_mmap(void* address, std::size_t size, int rights, int flags, int descriptor, off_t offset) {
    if (heap::grant()) { return __real_mmap(address, size, rights, flags, descriptor, offset); }
    errno = ENOMEM;
    return MAP_FAILED;
}

int __wrap_munmap(void* address, std::size_t size) {
    ++heap::freed;
    return __real_munmap(address, size);
}
}
