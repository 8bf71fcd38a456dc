#include "tools/common/json.hpp"

// Boost.JSON is compiled here, once, so that the programs need only Boost's headers.
#include <boost/json/src.hpp>
#include <fmt/format.h>

#include <array>
#include <charconv>
#include <cmath>
#include <vector>

namespace tools {
namespace {

namespace json = boost::json;

std::string plain_decimal(double figure) {
    if (!std::isfinite(figure)) { return "null"; }
    std::array<char, 400> digits{};  // The longest double has 327 characters.
    const std::string text{digits.begin(),
                           std::to_chars(digits.begin(), digits.end(), figure, std::chars_format::fixed).ptr};
    return text.find('.') == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string json_text(const json::value& value) {
    std::vector<std::string> parts;
    switch (value.kind()) {
    case json::kind::object:
        for (const auto& [key, member] : value.get_object()) {
            parts.push_back(json::serialize(key) + ':' + json_text(member));
        }
        return fmt::format("{{{}}}", fmt::join(parts, ","));
    case json::kind::array:
        for (const json::value& element : value.get_array()) { parts.push_back(json_text(element)); }
        return fmt::format("[{}]", fmt::join(parts, ","));
    case json::kind::double_: return plain_decimal(value.get_double());
    default: return json::serialize(value);
    }
}

double with_decimals(double figure, int decimals) noexcept {
    const double scale = std::pow(10, decimals);
    return std::round(figure * scale) / scale;
}

json::value parse_json(std::string_view text) { return json::parse(text); }

}  // namespace tools
