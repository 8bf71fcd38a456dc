#include "tests/support/data.hpp"

#include <cstring>
#include <stdexcept>

namespace rpcrdma::test {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

}  // namespace

void fill(std::span<std::byte> memory, std::uint32_t seed) {
    std::uint64_t state = seed * 0x9e3779b97f4a7c15 + 1;
    for (std::byte& each : memory) {
        state = state * 6364136223846793005 + 1442695040888963407;
        each = static_cast<std::byte>(state >> 56);
    }
}

blob pattern(std::size_t size, std::uint32_t seed) {
    blob made(size);
    fill(made, seed);
    return made;
}

blob from_hex(std::string_view digits) {
    blob parsed;
    bool high = true;
    for (const char digit : digits) {
        if (digit == ' ') { continue; }
        const std::size_t value = hex_digits.find(digit);
        if (value == std::string_view::npos) { throw std::invalid_argument{"not a hex digit"}; }
        if (high) { parsed.emplace_back(); }
        parsed.back() = parsed.back() << 4 | static_cast<std::byte>(value);
        high = !high;
    }
    return parsed;
}

std::string to_hex(std::span<const std::byte> memory) {
    std::string text;
    for (std::size_t index = 0; index < memory.size(); ++index) {
        if (index > 0 && index % 4 == 0) { text += ' '; }
        text += hex_digits[std::to_integer<std::size_t>(memory[index]) / 16];
        text += hex_digits[std::to_integer<std::size_t>(memory[index]) % 16];
    }
    return text;
}

bool same(std::span<const std::byte> left, std::span<const std::byte> right) {
    return left.size() == right.size() && (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

}  // namespace rpcrdma::test
