#pragma once
/// Each check throws a std::system_error that names the option that is out of range.

#include <rpcrdma/options.hpp>

namespace rpcrdma::detail {

/// Longer times could overflow the clock.
inline constexpr std::chrono::milliseconds max_timeout = std::chrono::hours{24 * 365};

void check_options(const connection_options& options);
void check_limit(bool in_range, const char* name);

}  // namespace rpcrdma::detail
