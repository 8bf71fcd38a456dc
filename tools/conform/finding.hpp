#pragma once
/// What a check asks and what came of it, in the same form for servers and for clients.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace conform {

enum class strength : std::uint8_t { must, should };

/// What one check holds a peer to.
struct rule {
    std::string_view name;
    strength level;
    /// The RFC and its section, such as "8166 4.5".
    std::string_view section;
    std::string_view requirement;
};

/// Ends a check: the peer did not do what it should.
struct mismatch {
    std::string sent;
    std::string expected;
    std::string seen;
    /// Whether any message had come on that connection.
    bool has_heard = false;
};

/// Ends a check that cannot be made.
struct skipped {
    std::string reason;
};

enum class verdict : std::uint8_t { pass, fail, skip };

struct finding {
    rule checked;
    verdict outcome = verdict::pass;
    /// Why the check was skipped.
    std::string reason = {};
    mismatch failure = {};
};

/// Takes each finding as soon as it is made.
using finding_sink = std::function<void(const finding&)>;

}  // namespace conform
