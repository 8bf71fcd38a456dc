#pragma once

#include <cstddef>
#include <span>

namespace rpcping {

/// Makes new random bytes for a file. Unlike the ping program's pattern they never repeat, so data from a wrong offset
/// shows, and a server cannot compress them away.
void fill_with_noise(std::span<std::byte> bytes);

}  // namespace rpcping
