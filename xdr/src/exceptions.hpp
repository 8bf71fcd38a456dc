#pragma once

#include <new>

namespace rpcrdma::detail {

/// A pool throws this at its own limit, while the system may well have memory.
class pool_full final : public std::bad_alloc {
public:
    [[nodiscard]] const char* what() const noexcept override { return "a pool of buffers is at its limit"; }
};

/// Runs a user's callback whose failure cannot be reported to anyone.
void ignoring_exceptions(const auto& callback) noexcept {
    try {
        callback();
    } catch (...) {  // NOLINT(bugprone-empty-catch): see above.
    }
}

}  // namespace rpcrdma::detail
