#pragma once

#include "transport/support/escape.hpp"
#include "transport/support/guard.hpp"
#include "xdr/src/exceptions.hpp"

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

/// Logs one line. Nothing is formatted unless there is a sink, and if memory runs out the line says only that.
template <class... Values>
void log(const log_sink& sink, log_level level,
         fmt::format_string<decltype(as_text(std::declval<const Values&>()))...> text,
         const Values&... values) noexcept {
    if (!sink) { return; }
    std::string formatted;
    std::string_view line = "the process ran out of memory; free some, or raise `ulimit -v` or its cgroup's limit";
    ignoring_exceptions([&] {
        formatted = printable(fmt::format(text, as_text(values)...));
        line = formatted;
    });
    ignoring_exceptions([&] { sink(level, line); });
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
