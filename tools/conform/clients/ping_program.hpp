#pragma once

#include "call.hpp"

namespace conform::clients {

/// Runs a procedure of tools/rpcping/ping.x, and adds its results to the reply. Returns false for PING_DELAY,
/// PING_CALLBACK and numbers that it lacks.
bool run_ping(call& made, payload_reader& arguments);

}  // namespace conform::clients
