#pragma once
/// The programs build their JSON as Boost.JSON values, and write it in a form that simple scripts can read too.

#include <boost/json/value.hpp>

#include <string>

namespace tools {

/// Gives one line of JSON. A double is a plain decimal such as 0.25 or 3.0,
/// where Boost.JSON would write 2.5E-1 and 3E0.
std::string json_text(const boost::json::value& value);

/// Rounds a figure, so that its text has no more decimals than were measured.
double with_decimals(double figure, int decimals) noexcept;

/// Reads what the library's to_json() has written.
boost::json::value parse_json(std::string_view text);

}  // namespace tools
