#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace rpcrdma::detail {

/// Returns `text` with every byte that is not printable ASCII as `\xNN`, so that a peer's text can neither forge a
/// line nor drive a terminal.
inline std::string printable(std::string_view text) {
    std::string out;
    for (const char each : text) {
        const auto code = static_cast<unsigned char>(each);
        out += code >= ' ' && code <= '~' ? std::string{each} : fmt::format("\\x{:02x}", code);
    }
    return out;
}

}  // namespace rpcrdma::detail
