#pragma once

#include "workload.hpp"

#include <optional>

namespace bench {

struct entry {
    std::string label;
    const contender* who;
    workload load;
    /// One figure for each round.
    std::vector<double> seconds_per_call = {};
};

/// Each entry is held against the first.
struct comparison {
    std::string name;
    std::vector<entry> entries;
    /// For the ratio of the second: at most this for a latency, and else at least.
    std::optional<double> target = {};
};

/// Ours on `scheme` against the floor and the peers.
std::vector<comparison> wire_suite(rpcrdma::transport scheme);
/// Ours against ours, with one thing changed.
std::vector<comparison> mechanism_suite(rpcrdma::transport scheme, bool has_windows);

}  // namespace bench
