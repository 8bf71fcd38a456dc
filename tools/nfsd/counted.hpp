#pragma once

#include <atomic>
#include <memory>

namespace nfsd {

struct count_out {
    void operator()(std::atomic<std::size_t>* count) const noexcept { --*count; }
};

/// Adds one to `count` for as long as the result lives.
[[nodiscard]] inline std::unique_ptr<std::atomic<std::size_t>, count_out>
count_in(std::atomic<std::size_t>& count) noexcept {
    ++count;
    return std::unique_ptr<std::atomic<std::size_t>, count_out>{&count};
}

}  // namespace nfsd
