#pragma once

#include "known_failures.hpp"

namespace conform {

struct report {
    /// Whether a MUST has failed that is not known to.
    [[nodiscard]] bool breaks_a_must() const;

    /// "server" or "client".
    std::string_view role;
    /// The server's URL, or the client's host.
    std::string peer = {};
    std::vector<finding> findings = {};
    known_failures known = {};
    /// Why the run is not whole, or empty.
    std::string error = {};
};

std::string as_text(const rule& one);
std::string as_text(const finding& one, const known_failures& known = {});
std::string summary_of(const report& all);
std::string as_json(const report& all);
std::string as_junit(const report& all);

}  // namespace conform
