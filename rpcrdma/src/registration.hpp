#pragma once

#include "rpcrdma/src/header.hpp"
#include "rpcrdma/src/registrar.hpp"

#include <span>
#include <vector>

namespace rpcrdma::detail {

inline segment segment_of(const exposure& exposed) noexcept { return {exposed.handle, exposed.length, exposed.offset}; }

/// The registration engine: all that one call has opened to its responder. It is emptied before the caller sees the
/// result or gets its memory back (RFC 8166, section 4.4.1).
class registration_set {
public:
    /// Exposes `range` in as few segments as the device allows, and passes each to `on_segment`.
    /// After an error the earlier segments are still held.
    template <class OnSegment>
    [[nodiscard]] std::error_code expose(registrar& device, cursor range, remote_access access, std::uint32_t xid,
                                         OnSegment on_segment) {
        const run_limits limits = device.limits();
        while (!range.done()) {
            make_room();  // First, so that no exposure is ever lost to a failed allocation.
            const auto exposed = device.expose(range.take_run(limits), access, xid);
            if (!exposed) { return exposed.error(); }
            held_.push_back(*exposed);
            on_segment(segment_of(*exposed));
        }
        return {};
    }

    [[nodiscard]] std::span<const exposure> exposures() const noexcept { return held_; }
    [[nodiscard]] bool empty() const noexcept { return held_.empty(); }
    [[nodiscard]] bool holds(std::uint32_t handle) const noexcept;

    /// Releases every exposure, and returns the first error.
    [[nodiscard]] std::error_code release(registrar& device) noexcept;

private:
    void make_room();

    std::vector<exposure> held_;
};

}  // namespace rpcrdma::detail
