#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rpcrdma::soak {

constexpr std::uint32_t program = 0x20000001;

struct verdict {
    /// Each invariant that was broken, as a sentence.
    std::vector<std::string> complaints;
    /// How often each kind of thing happened.
    std::map<std::string, std::uint64_t> reached;
    /// Of when and how each call ended. The same seed gives the same.
    std::uint64_t trace = 0;
};

/// Runs our clients and our server on the simulated device. The devices, the options, the calls, the delays and the
/// faults all come from `seed`.
verdict run_scenario(std::uint64_t seed);
/// Many hosts, some of which pause or vanish, share a server whose memory is short.
verdict run_crowd(std::uint64_t seed);

}  // namespace rpcrdma::soak
