#pragma once

#include "transport/support/escape.hpp"
#include "transport/support/guard.hpp"

#include <rpcrdma/address.hpp>
#include <rpcrdma/options.hpp>

#include <fmt/core.h>

#include <exception>

namespace rpcrdma::detail {

inline std::string as_text(const address& where) { return to_string(where); }
inline std::string as_text(const std::error_code& error) { return error.message(); }
template <class T>
const T& as_text(const T& value) noexcept {
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): it is used within the expression.
}

/// Logs one line. Nothing is formatted unless there is a sink, and the line is dropped if memory runs out.
template <class... Values>
void log(const log_sink& sink, log_level level,
         fmt::format_string<decltype(as_text(std::declval<const Values&>()))...> text,
         const Values&... values) noexcept {
    if (!sink) { return; }
    try {
        sink(level, printable(fmt::format(text, as_text(values)...)));
    } catch (...) {  // NOLINT(bugprone-empty-catch): there is nowhere left to tell.
    }
}

/// Runs a callback of the user's. Returns false if it threw, which is logged.
bool run_callback(const log_sink& sink, const char* name, const auto& callback) noexcept {
    try {
        callback();
        return true;
    } catch (...) {
        log(sink, log_level::error, "{} threw: {}", name, caught_text());
        return false;
    }
}

}  // namespace rpcrdma::detail
