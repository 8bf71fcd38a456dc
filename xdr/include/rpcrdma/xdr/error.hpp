#pragma once

#include <rpcrdma/detail/export.h>

#include <system_error>

namespace rpcrdma::xdr {

/// Why a value could not be encoded or decoded. The list may grow.
enum class errc {
    truncated = 1,
    too_long,
    bad_boolean,
    bad_discriminant,
    too_deep,
    chunk_length_mismatch,
    chunk_not_eligible,
    bad_value,  ///< Codecs of your own may report this.
};

RPCRDMA_API const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept { return {static_cast<int>(code), error_category()}; }

}  // namespace rpcrdma::xdr

template <>
struct std::is_error_code_enum<rpcrdma::xdr::errc> : std::true_type {};
