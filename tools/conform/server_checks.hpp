#pragma once

#include "check.hpp"

namespace conform {

/// Every check of a server, in the order in which they are made.
std::vector<check> all_checks();
finding run(const check& one, const subject& on);

}  // namespace conform
