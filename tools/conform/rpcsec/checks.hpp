#pragma once

#include "tools/conform/check.hpp"

namespace conform::rpcsec {

std::vector<check> checks();

}  // namespace conform::rpcsec
