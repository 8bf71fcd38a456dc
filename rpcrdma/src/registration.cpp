#include "rpcrdma/src/registration.hpp"

#include <algorithm>

namespace rpcrdma::detail {

bool registration_set::holds(std::uint32_t handle) const noexcept {
    return std::ranges::find(held_, handle, &exposure::handle) != held_.end();
}

std::error_code registration_set::release(registrar& device) noexcept {
    std::error_code first;
    for (const exposure& each : held_) {
        const std::error_code error = device.release(each);
        if (!first) { first = error; }
    }
    held_.clear();
    return first;
}

void registration_set::make_room() {
    if (held_.size() == held_.capacity()) { held_.reserve(2 * held_.size() + 1); }
}

}  // namespace rpcrdma::detail
