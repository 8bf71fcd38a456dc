#pragma once

#include "finding.hpp"

#include <set>
#include <vector>

namespace conform {

/// The checks that may fail, from the file of --expect.
class known_failures {
public:
    known_failures() = default;
    /// `text` has names of `rules` between spaces, commas or line ends of any kind, and comments from `#` on. Throws
    /// std::invalid_argument, with the number of the line.
    known_failures(std::string_view text, const std::vector<rule>& rules);

    /// The same for a file, whose name it adds to any complaint.
    static known_failures read(const std::string& path, const std::vector<rule>& rules);

    [[nodiscard]] bool lists(const rule& one) const { return names_.contains(one.name); }
    [[nodiscard]] bool excuses(const finding& one) const { return one.outcome == verdict::fail && lists(one.checked); }

private:
    std::set<std::string, std::less<>> names_;
};

}  // namespace conform
