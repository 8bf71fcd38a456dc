#pragma once

#include "suites.hpp"

namespace bench {

/// The table is in Markdown.
std::string as_table(const std::vector<comparison>& results);
std::string as_json(const std::vector<comparison>& results);
/// In SVG: a bar for each entry's speed as a share of the first's.
std::string as_chart(const std::vector<comparison>& results);

}  // namespace bench
