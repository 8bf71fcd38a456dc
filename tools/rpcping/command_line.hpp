#pragma once

#include "settings.hpp"

#include <variant>

namespace rpcping {

/// What to do or, once help or a complaint has been printed, the exit status.
using command = std::variant<call_settings, serve_settings, devices_settings, doctor_settings, int>;

command read_command_line(int argc, const char* const* argv);

}  // namespace rpcping
