#pragma once

#include "settings.hpp"

#include <variant>

namespace nfsd {

/// What to serve or, once help or a complaint has been printed, the exit status.
std::variant<settings, int> read_command_line(int argc, const char* const* argv);

}  // namespace nfsd
