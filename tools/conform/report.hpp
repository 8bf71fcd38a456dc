#pragma once

#include "check.hpp"

namespace conform {

enum class verdict : std::uint8_t { pass, fail, skip };

struct finding {
    check checked;
    verdict outcome = verdict::pass;
    /// Why the check was skipped, or how it failed.
    std::string reason = {};
    mismatch failure = {};
};

std::vector<check> all_checks();
finding run(const check& one, const subject& on);
bool breaks_a_must(const finding& one) noexcept;

std::string as_text(const check& one);
std::string as_text(const finding& one);
std::string summary_of(const std::vector<finding>& all);
std::string as_json(const std::string& server, const std::vector<finding>& all);
std::string as_junit(const std::string& server, const std::vector<finding>& all);

}  // namespace conform
