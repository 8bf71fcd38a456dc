#pragma once

#include "tests/support/world.hpp"

namespace rpcrdma::test {

/// Where whole_calls_test.cpp makes its calls.
struct setup {
    std::string name;
    std::function<std::unique_ptr<world>()> make;
    connection_options options = {};
    bool has_chunks = true;
    /// The device reaches only memory that is registered.
    bool pins = true;
    /// The provider is the real `verbs`.
    bool is_verbs = false;
};

/// Each program of that suite has its own.
std::vector<setup> setups();

}  // namespace rpcrdma::test
