#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string_view>

namespace rpcrdma::fuzz {

/// Feeds any bytes to a parser or a server, and returns whether it made sense of them. Throws std::logic_error if
/// what it makes of them is wrong.
using target = bool (*)(std::span<const std::byte>);

const std::map<std::string_view, target>& targets();

}  // namespace rpcrdma::fuzz
