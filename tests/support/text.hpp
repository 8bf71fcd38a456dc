#pragma once

#include <string_view>

namespace rpcrdma::test {

[[nodiscard]] inline bool has(std::string_view text, std::string_view wanted) {
    return text.find(wanted) != std::string_view::npos;
}

}  // namespace rpcrdma::test
