#pragma once

#include <cstdint>
#include <string_view>

namespace tools {

/// A count that a program keeps beside the library's. It only grows.
struct own_counter {
    /// In snake case: "nfsd_scans" is served as rpcrdma_nfsd_scans_total.
    std::string_view name;
    /// One line, with no full stop.
    std::string_view help;
    std::uint64_t value = 0;
};

}  // namespace tools
