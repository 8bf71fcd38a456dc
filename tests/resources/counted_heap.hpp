#pragma once
/// A program that links this has an `operator new` and an `mmap` that count, and fail on request.

#include <cstddef>

namespace rpcrdma::test::heap {

/// Both count all threads.
std::size_t allocations() noexcept;
std::size_t live_blocks() noexcept;

/// Fails this thread's `nth` allocation from now, counted from 1, and perhaps all later ones.
void fail_at(std::size_t nth, bool persistent) noexcept;
[[nodiscard]] bool has_failed() noexcept;
void recover() noexcept;

}  // namespace rpcrdma::test::heap
