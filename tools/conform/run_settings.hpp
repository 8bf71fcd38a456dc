#pragma once

#include <rpcrdma/options.hpp>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

namespace conform {

/// What the command line says to a run of either kind, against a server or a client.
struct run_settings {
    [[nodiscard]] bool selects(std::string_view check_name) const {
        return only.empty() ||
               std::ranges::any_of(only, [&](const std::string& start) { return check_name.starts_with(start); });
    }

    std::chrono::milliseconds timeout{10'000};
    rpcrdma::connection_options connection;
    /// The starts of the names of the checks to make. Empty for all.
    std::vector<std::string> only;
};

}  // namespace conform
