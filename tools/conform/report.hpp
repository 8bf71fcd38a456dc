#pragma once

#include "finding.hpp"

#include <vector>

namespace conform {

bool breaks_a_must(const finding& one) noexcept;

std::string as_text(const rule& one);
std::string as_text(const finding& one);
std::string summary_of(const std::vector<finding>& all);
std::string as_json(const std::string& server, const std::vector<finding>& all);
std::string as_junit(const std::string& server, const std::vector<finding>& all);

}  // namespace conform
