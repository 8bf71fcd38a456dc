#pragma once

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace rpcrdma::detail {

/// Erases the least recently used entry of the owner that has most. `entries` is not empty.
void evict_fairly(auto& entries, auto owner_of, auto last_use_of) {
    std::unordered_map<std::string_view, std::ptrdiff_t> held;
    for (const auto& each : entries) { ++held[owner_of(each)]; }
    entries.erase(std::ranges::min_element(
        entries, {}, [&](const auto& each) { return std::pair{-held.at(owner_of(each)), last_use_of(each)}; }));
}

}  // namespace rpcrdma::detail
