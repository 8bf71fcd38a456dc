#pragma once

#include "criteria.hpp"

#include <map>

namespace conform::clients {

/// What has been seen of each criterion. One failure outweighs any number of passes, and the first is kept.
class ledger {
public:
    void pass(const criterion& met);
    void fail(const criterion& broken, mismatch failure);

    [[nodiscard]] verdict verdict_on(const criterion& asked) const;
    [[nodiscard]] bool is_decided(const criterion& asked) const { return verdict_on(asked) != verdict::skip; }
    [[nodiscard]] finding finding_on(const criterion& asked) const;

private:
    std::map<std::string_view, finding> decided_;
};

}  // namespace conform::clients
