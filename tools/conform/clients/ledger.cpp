#include "ledger.hpp"

namespace conform::clients {

void ledger::pass(const criterion& met) { decided_.try_emplace(met.checked.name, finding{met.checked}); }

void ledger::fail(const criterion& broken, mismatch failure) {
    if (verdict_on(broken) == verdict::fail) { return; }
    decided_.insert_or_assign(broken.checked.name, finding{broken.checked, verdict::fail, {}, std::move(failure)});
}

verdict ledger::verdict_on(const criterion& asked) const {
    const auto found = decided_.find(asked.checked.name);
    return found == decided_.end() ? verdict::skip : found->second.outcome;
}

finding ledger::finding_on(const criterion& asked) const {
    if (is_decided(asked)) { return decided_.at(asked.checked.name); }
    return {asked.checked, verdict::skip, "it needs " + std::string{asked.occasion}};
}

}  // namespace conform::clients
