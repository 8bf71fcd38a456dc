#pragma once
/// Converts between our errors and the C API's codes.

#include <rpcrdma/common.h>

#include <string_view>
#include <system_error>

namespace rpcrdma::detail::c {

[[nodiscard]] int code_of(std::error_code error) noexcept;
[[nodiscard]] std::error_code error_of(int code) noexcept;
/// Returns the error's message, in the buffer that rpcrdma_strerror() uses.
[[nodiscard]] const char* text_of(std::error_code error) noexcept;

/// These two set rpcrdma_last_error(), and return the code. The second is for a catch block.
int report(std::error_code error, std::string_view about = {}) noexcept;
int report_exception() noexcept;

/// Lets no exception cross into C.
template <class Body>
int guarded(const Body& body) noexcept {
    try {
        body();
        return 0;
    } catch (...) { return report_exception(); }
}

/// Throws std::invalid_argument.
void require(bool holds, const char* complaint);

}  // namespace rpcrdma::detail::c
