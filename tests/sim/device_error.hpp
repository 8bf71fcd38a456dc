#pragma once

#include <system_error>

namespace rpcrdma::sim {

/// Why the simulated device refused a call or failed a connection.
enum class device_errc {
    violation = 1,
    bad_queue_sizes,
    injected,
    link_cut,

    // What a peer can cause.
    no_receive_posted,
    send_too_large,
    stale_key,
    wrong_access,
    out_of_bounds,
    cannot_invalidate,
};

const std::error_category& device_category() noexcept;

inline std::error_code make_error_code(device_errc code) noexcept {
    return {static_cast<int>(code), device_category()};
}

}  // namespace rpcrdma::sim

template <>
struct std::is_error_code_enum<rpcrdma::sim::device_errc> : std::true_type {};
