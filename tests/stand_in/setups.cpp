/// The suite of whole calls runs on every profile with the default options, and on some with others.

#include "tests/stand_in/world.hpp"
#include "tests/transport/whole_calls.hpp"

namespace rpcrdma::test {

std::vector<setup> setups() {
    std::vector<setup> all;
    const auto add = [&](const stand_in::profile& rules, const std::string& remark = {},
                         const connection_options& options = {}) {
        all.push_back({.name = rules.name + remark,
                       .make = [rules] { return std::make_unique<card_world>(rules); },
                       .options = options,
                       .is_verbs = true});
    };
    for (const stand_in::profile& each : stand_in::all_profiles()) { add(each); }
    add(stand_in::irdma(), " with windows", {.strategy = registration::windows});
    add(stand_in::bnxt_re(), ", pooled", {.strategy = registration::pooled});
    add(stand_in::mlx5(), ", polling", {.busy_poll = std::chrono::microseconds{20}});
    return all;
}

}  // namespace rpcrdma::test
