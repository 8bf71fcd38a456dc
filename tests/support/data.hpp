#pragma once
/// Bytes for tests, and a way to write them down.

#include <rpcrdma/xdr/bytes.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace rpcrdma::test {

using blob = std::vector<std::byte>;

/// Fills `memory` with a sequence that depends on `seed` and does not repeat, so that a misplaced byte shows.
void fill(std::span<std::byte> memory, std::uint32_t seed);
blob pattern(std::size_t size, std::uint32_t seed = 0);

/// Ignores spaces.
blob from_hex(std::string_view digits);
/// With a space between words.
std::string to_hex(std::span<const std::byte> memory);

/// For use in CHECK(), which would print every byte of a comparison.
bool same(std::span<const std::byte> left, std::span<const std::byte> right);

}  // namespace rpcrdma::test
