#include "noise.hpp"

#include <algorithm>
#include <cstring>
#include <random>

namespace rpcping {

void fill_with_noise(std::span<std::byte> bytes) {
    thread_local std::mt19937_64 dice{std::random_device{}()};
    while (!bytes.empty()) {
        const std::uint64_t word = dice();
        const std::size_t size = std::min(sizeof word, bytes.size());
        std::memcpy(bytes.data(), &word, size);
        bytes = bytes.subspan(size);
    }
}

}  // namespace rpcping
