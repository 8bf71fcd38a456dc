/// soak [--first SEED] [--seeds COUNT | --seconds TIME]

#include "rpcrdma/src/fast_path.hpp"
#include "tests/soak/scenario.hpp"
#include "tools/common/input.hpp"

#include <fmt/core.h>

#include <span>

namespace rpcrdma::soak {
namespace {

using clock = std::chrono::steady_clock;

/// One seed in so many is run again with the fast paths off, and must give the same trace.
constexpr std::uint64_t replay_interval = 4;
/// One seed in so many has many hosts.
constexpr std::uint64_t crowd_interval = 9;
/// From so many seeds on, a kind of event that never came means that the scenarios have lost their teeth.
constexpr std::uint64_t seeds_for_coverage = 300;
constexpr std::array must_reach{"a success",
                                "a Read chunk",
                                "a long call",
                                "a Write chunk",
                                "a long reply",
                                "a remote invalidation",
                                "a local invalidation",
                                "a call back",
                                "a call back that was lost",
                                "a call that ran again",
                                "a restart",
                                "a failure of the device",
                                "a late use of a key",
                                "a call that waited for memory",
                                "a grant that followed the load",
                                "a host that vanished",
                                "a stalled host that lost its memory"};

struct plan {
    std::uint64_t first = 0;
    std::uint64_t seeds = 2000;
    clock::time_point end = clock::time_point::max();
};

plan read_plan(std::span<char*> words) {
    plan asked;
    for (; !words.empty(); words = words.subspan(2)) {
        const std::string_view flag = words.size() >= 2 ? words[0] : "";
        if (flag == "--first") {
            asked.first = tools::parse_count(words[1], 0, UINT32_MAX);
        } else if (flag == "--seeds") {
            asked.seeds = tools::parse_count(words[1], 1, UINT32_MAX);
        } else if (flag == "--seconds") {
            asked.end = clock::now() + tools::parse_time(words[1]);
            asked.seeds = UINT64_MAX;
        } else {
            throw std::invalid_argument{"usage: soak [--first SEED] [--seeds COUNT | --seconds TIME]"};
        }
    }
    return asked;
}

verdict run_seed(std::uint64_t seed) { return seed % crowd_interval == 0 ? run_crowd(seed) : run_scenario(seed); }

std::uint64_t trace_without_fast_paths(std::uint64_t seed) {
    detail::use_fast_paths = false;
    const std::uint64_t trace = run_seed(seed).trace;
    detail::use_fast_paths = true;
    return trace;
}

int run(const plan& asked) {
    std::map<std::string, std::uint64_t> reached;
    std::uint64_t done = 0;
    for (; done < asked.seeds && clock::now() < asked.end; ++done) {
        const std::uint64_t seed = asked.first + done;
        verdict seen = run_seed(seed);
        if (seed % replay_interval == 0 && trace_without_fast_paths(seed) != seen.trace) {
            seen.complaints.emplace_back("a second run, without the fast paths, gave another trace");
        }
        if (!seen.complaints.empty()) {
            for (const std::string& each : seen.complaints) { fmt::print("{}\n", each); }
            fmt::print("Seed {} failed. To run it again: ./dev soak --first {} --seeds 1\n", seed, seed);
            return 1;
        }
        for (const auto& [what, count] : seen.reached) { reached[what] += count; }
    }

    for (const auto& [what, count] : reached) { fmt::print("{:>10}  {}\n", count, what); }
    for (const char* what : must_reach) {
        if (done >= seeds_for_coverage && reached[what] == 0) {
            throw std::runtime_error{fmt::format("no seed reached {}", what)};
        }
    }
    fmt::print("{} seeds passed.\n", done);
    return 0;
}

}  // namespace
}  // namespace rpcrdma::soak

int main(int argc, char** argv) try {
    return rpcrdma::soak::run(rpcrdma::soak::read_plan({argv + 1, argv + argc}));
} catch (const std::exception& failure) {
    std::fprintf(stderr, "soak: %s\n", failure.what());
    return 1;
}
