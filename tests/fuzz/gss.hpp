#pragma once

#include "tests/fuzz/input.hpp"

namespace rpcrdma::fuzz {

/// The first byte chooses a credential, the results of making a context, or a body under integrity or privacy.
bool gss_message(input bytes);

}  // namespace rpcrdma::fuzz
