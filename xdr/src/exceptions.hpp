#pragma once

#include <new>

namespace rpcrdma::detail {

/// Thrown by a pool that is at its own limit, while the system may well have memory.
class pool_full final : public std::bad_alloc {
public:
    [[nodiscard]] const char* what() const noexcept override { return "a pool of buffers is at its limit"; }
};

/// For a callback of the user's whose failure there is nobody to tell.
void ignoring_exceptions(const auto& callback) noexcept {
    try {
        callback();
    } catch (...) {  // NOLINT(bugprone-empty-catch): see above.
    }
}

}  // namespace rpcrdma::detail
