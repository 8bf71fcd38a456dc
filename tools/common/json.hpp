#pragma once

#include <fmt/core.h>

#include <string>

namespace tools {

/// In quotes, and in ASCII whatever it holds.
inline std::string json_string(std::string_view text) {
    std::string json = "\"";
    for (const char each : text) {
        const auto code = static_cast<unsigned char>(each);
        json += code < ' ' || code > '~' || each == '"' || each == '\\' ? fmt::format("\\u{:04x}", code)
                                                                        : std::string{each};
    }
    return json + '"';
}

}  // namespace tools
